#!lua
-- Adds one process's latest counts for a limit to the cluster's. Running it twice changes nothing more.
-- KEYS: the sender's last serial for the limit, the totals, then the present slot's counts and heaviest keys.
-- ARGV: the serial, two lifetimes in seconds, then the counts and the keys as JSON objects.
local sender, totals, slot, heaviest = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local serial, totals_ttl, slot_ttl = ARGV[1], ARGV[2], ARGV[3]
local KEPT = 50

if tonumber(redis.call('GET', sender) or 0) >= tonumber(serial) then
  return 0
end
redis.call('SET', sender, serial, 'EX', slot_ttl)
for outcome, count in pairs(cjson.decode(ARGV[4])) do
  redis.call('HINCRBY', totals, outcome, count)
  redis.call('HINCRBY', slot, outcome, count)
end
for key, count in pairs(cjson.decode(ARGV[5])) do
  redis.call('ZINCRBY', heaviest, count, key)
end
redis.call('ZREMRANGEBYRANK', heaviest, 0, -KEPT - 1)
redis.call('EXPIRE', totals, totals_ttl)
redis.call('EXPIRE', slot, slot_ttl)
redis.call('EXPIRE', heaviest, slot_ttl)
return 1
