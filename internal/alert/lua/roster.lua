#!lua flags=allow-oom
-- Notes that a process is alive, for a time. Names sort by age.
-- Reply: how many living processes are older.
local roster = KEYS[1] ---@type string
local name, life_ms = ARGV[1], tonumber(ARGV[2]) ---@type string, number

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("ZADD", roster, string.format("%d", now + life_ms), name)
redis.call("ZREMRANGEBYSCORE", roster, "-inf", string.format("%d", now))
redis.call("PEXPIRE", roster, 60000)
local older = 0
for _, other in ipairs(redis.call("ZRANGE", roster, 0, -1)) do
  older = older + (other < name and 1 or 0)
end
return older
