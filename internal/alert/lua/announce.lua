#!lua flags=allow-oom
-- Starts or ends an alert, and puts the event in the given outboxes. If the alert already is as
-- the event would leave it, nothing changes, so two judges cannot both announce it.
-- Reply: 1 if the event took effect.
local alerts = KEYS[1] ---@type string
local key, alert, event = ARGV[1], ARGV[2], ARGV[3] ---@type string, string, string
local most, life_ms = tonumber(ARGV[4]), ARGV[5] ---@type number, string

local changed = alert ~= "" and redis.call("HSETNX", alerts, key, alert) or redis.call("HDEL", alerts, key)
if changed == 1 then
  for i = 2, #KEYS do
    redis.call("RPUSH", KEYS[i], event)
    redis.call("LTRIM", KEYS[i], -most, -1)
    redis.call("PEXPIRE", KEYS[i], life_ms)
  end
end
return changed
