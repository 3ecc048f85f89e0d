#!lua flags=allow-oom
-- Replaces what is stored of an alert, unless it has ended meanwhile.
local alerts = KEYS[1] ---@type string
local key, alert = ARGV[1], ARGV[2] ---@type string, string

return redis.call("HEXISTS", alerts, key) == 1 and redis.call("HSET", alerts, key, alert) or 0
