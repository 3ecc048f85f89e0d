-- When each live ticket outside the line next needs attention. A ticket has at most one timer,
-- and only the last one that a script sets is written.
local room = require("room")

local timers = {}
local pending = {}

---@type fun(t: Ticket, at: number)
function timers.set(t, at)
  pending[t.code] = at
  room.wake(at)
end

---@type fun(t: Ticket)
function timers.clear(t)
  pending[t.code] = false
end

--- The lowest score of any sorted set.
---@type fun(key: string): number
function timers.earliest(key)
  return tonumber(redis.call("ZRANGE", key, 0, 0, "WITHSCORES")[2]) or math.huge
end

function timers.flush()
  local adds, removes = {}, {}
  for code, at in pairs(pending) do
    if at then
      adds[#adds + 1] = at
      adds[#adds + 1] = code
    else
      removes[#removes + 1] = code
    end
  end
  if #adds > 0 then
    redis.call("ZADD", room.keys.timers, unpack(adds))
  end
  if #removes > 0 then
    redis.call("ZREM", room.keys.timers, unpack(removes))
  end
  pending = {}
end

return timers
