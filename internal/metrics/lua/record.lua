-- Adds a reading to a room's or a limit's history. One that is not the newest changes nothing.
-- `seconds` keeps every reading. `minutes` keeps the first and last of each minute, and those on
-- either side of a reset, which is all that is needed to tell what each minute added. A reading that
-- replaces others there is followed by the most that they had waiting and inside.
local seconds, minutes = KEYS[1], KEYS[2] ---@type string, string
local reading, at, epoch = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]) ---@type string, number, number
local seconds_life, minutes_life = tonumber(ARGV[4]), tonumber(ARGV[5]) ---@type number, number

---@type fun(key: string, member: string, life: number)
local function append(key, member, life)
  redis.call("ZADD", key, ARGV[2], member)
  redis.call("ZREMRANGEBYSCORE", key, "-inf", string.format("%d", at - life))
  redis.call("PEXPIRE", key, life)
end

local newest = redis.call("ZRANGE", minutes, 0, 1, "REV", "WITHSCORES")
if newest[1] and tonumber(newest[2]) >= at then
  return 0
end
local peaks = ""
if newest[3] and tonumber(newest[4]) >= at - at % 60000 and cmsgpack.unpack(newest[3])[1] == epoch then
  redis.call("ZREM", minutes, newest[1])
  local replaced, waiting, active = cmsgpack.unpack(newest[1])
  peaks = cmsgpack.pack(math.max(replaced[3], waiting or 0), math.max(replaced[4], active or 0))
end
append(seconds, reading, seconds_life)
append(minutes, reading .. peaks, minutes_life)
return 1
