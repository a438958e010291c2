-- Removes every index member whose hash is gone, and blocks the server until it is done.
local hashes = ARGV[1] .. ':sessions:'
local cursor = '0'
repeat
    local page = redis.call('SCAN', cursor, 'MATCH', ARGV[1] .. ':index:*', 'COUNT', 1000)
    for _, key in ipairs(page[2]) do
        local dead = {}
        for _, member in ipairs(redis.call('SMEMBERS', key)) do
            if redis.call('EXISTS', hashes .. member:sub(-36)) == 0 then dead[#dead + 1] = member end
        end
        for i = 1, #dead, 5000 do redis.call('SREM', key, unpack(dead, i, math.min(i + 4999, #dead))) end
    end
    cursor = page[1]
until cursor == '0'
