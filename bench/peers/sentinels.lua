-- Removes every sentinel whose hash is gone, and blocks the server until it is done.
local hashes = ARGV[1] .. ':sessions:'
local prefix = hashes .. 'expires:'
local cursor = '0'
repeat
    local page = redis.call('SCAN', cursor, 'MATCH', prefix .. '*', 'COUNT', 1000)
    local dead = {}
    for _, key in ipairs(page[2]) do
        if redis.call('EXISTS', hashes .. key:sub(#prefix + 1)) == 0 then dead[#dead + 1] = key end
    end
    if #dead > 0 then redis.call('UNLINK', unpack(dead)) end
    cursor = page[1]
until cursor == '0'
