#!lua flags=allow-oom
-- Ends a lease: drops the events that are dealt with, and keeps the channel quiet for an interval.
-- With a pause, the attempt has failed and the rest of the outbox waits that long.
local outbox, lease, retry = KEYS[1], KEYS[2], KEYS[3] ---@type string, string, string
local token, interval_ms, pause, life_ms = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4] ---@type string, string, number, string

for i = 5, #ARGV do
  redis.call("LREM", outbox, 1, ARGV[i])
end
if redis.call("GET", lease) ~= token then
  return 0
end
redis.call("SET", lease, "gap", "PX", interval_ms)
if pause > 0 then
  redis.call("HINCRBY", retry, "failures", 1)
  redis.call("HSET", retry, "not_before", redis.call("TIME")[1] + pause + 1)
  redis.call("PEXPIRE", retry, life_ms)
elseif #ARGV > 4 then
  redis.call("DEL", retry)
end
return 1
