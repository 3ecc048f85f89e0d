#!lua flags=allow-oom
-- Takes a free lease, or renews the caller's own.
-- It works in a full Redis too, which is when alerts matter most.
-- Reply: 1 if the caller holds it now, or 0.
local lease = KEYS[1] ---@type string
local caller, ttl_ms = ARGV[1], ARGV[2] ---@type string, string

local holder = redis.call("GET", lease)
if holder and holder ~= caller then
  return 0
end
redis.call("SET", lease, caller, "PX", ttl_ms)
return 1
