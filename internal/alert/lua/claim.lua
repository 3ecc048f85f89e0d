#!lua flags=allow-oom
-- Takes the lease on a channel, which keeps all processes together within the bot's rate.
-- A test message needs no events, and does not wait for the next retry.
-- Reply: the failures so far and then the oldest events, or false if the lease is taken or there is nothing to send.
local outbox, lease, retry = KEYS[1], KEYS[2], KEYS[3] ---@type string, string, string
local token, life_ms, is_test = ARGV[1], ARGV[2], ARGV[3] == "1" ---@type string, string, boolean

local BATCH = 100

local holder = redis.call("GET", lease)
local failures, not_before = unpack(redis.call("HMGET", retry, "failures", "not_before"))
local has_work = redis.call("EXISTS", outbox) == 1 and tonumber(redis.call("TIME")[1]) >= (tonumber(not_before) or 0)
if holder and holder ~= token or not (is_test or has_work) then
  return false
end
redis.call("SET", lease, token, "PX", life_ms)
return { failures or "0", unpack(redis.call("LRANGE", outbox, 0, BATCH - 1)) }
