-- Writes a slice of one part of a store, the same every time. Every primary of a cluster runs it,
-- and pcall lets each pass over the keys that belong to the others.
local part, first, last = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local sessions = ARGV[4] .. ':sessions:'
local index, users = ARGV[4] .. ':index:' .. ARGV[5] .. ':user', tonumber(ARGV[6])
local before, after = ARGV[7], ARGV[8]
local ttl = 10 * 365 * 86400 -- so that a saved store does not go stale

for i = first, last do
    local h = redis.sha1hex(part .. i)
    local id = h:sub(1, 8) .. '-' .. h:sub(9, 12) .. '-4' .. h:sub(14, 16) .. '-a' ..
                   h:sub(18, 20) .. '-' .. h:sub(21, 32)
    if part == 'others' then
        redis.pcall('SET', 'cache:item:' .. i, h)
    elseif part == 'dead_scores' then
        redis.pcall('ZADD', sessions .. 'expirations', 1600000000000 + i, before .. id .. after)
    else
        redis.pcall('SADD', index .. i % users, before .. id .. after)
    end
    if part == 'live' then
        redis.pcall('HSET', sessions .. id, unpack(ARGV, 9))
        redis.pcall('EXPIRE', sessions .. id, ttl + 300)
        redis.pcall('SET', sessions .. 'expires:' .. id, '', 'EX', ttl)
    elseif part == 'dead' then
        redis.pcall('SET', sessions .. 'expires:' .. id, '')
    end
end
