#!lua flags=allow-oom
-- Marks a front end as alive, if one is named, and forgets those that have gone quiet.
-- Reply: how many are alive.
local nodes = KEYS[1]
local node, lifetime_ms = ARGV[1], tonumber(ARGV[2])

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("ZREMRANGEBYSCORE", nodes, "-inf", now)
if node ~= "" then
  redis.call("ZADD", nodes, now + lifetime_ms, node)
  redis.call("PEXPIRE", nodes, lifetime_ms)
end
return redis.call("ZCARD", nodes)
