-- Adds a reading to a room's or a limit's history. One that is not the newest changes nothing.
-- `seconds` keeps every reading. `minutes` keeps the first and last of each minute, and those on
-- either side of a reset, which is all that is needed to tell what each minute added.
local seconds, minutes = KEYS[1], KEYS[2] ---@type string, string
local reading, at, epoch = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]) ---@type string, number, number
local seconds_life, minutes_life = tonumber(ARGV[4]), tonumber(ARGV[5]) ---@type number, number

---@type fun(key: string, life: number)
local function append(key, life)
  redis.call("ZADD", key, ARGV[2], reading)
  redis.call("ZREMRANGEBYSCORE", key, "-inf", string.format("%d", at - life))
  redis.call("PEXPIRE", key, life)
end

local newest = redis.call("ZRANGE", minutes, 0, 1, "REV", "WITHSCORES")
if newest[1] and tonumber(newest[2]) >= at then
  return 0
end
if newest[3] and tonumber(newest[4]) >= at - at % 60000 and cmsgpack.unpack(newest[3])[1] == epoch then
  redis.call("ZREM", minutes, newest[1])
end
append(seconds, seconds_life)
append(minutes, minutes_life)
return 1
