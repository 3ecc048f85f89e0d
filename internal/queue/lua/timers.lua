-- When each live ticket outside the line next needs attention. A ticket has at most one timer.
local room = require("room")
local sets = require("sets")

local timers = {}
local key = room.keys.timers

---@type fun(t: Ticket, at: number)
function timers.set(t, at)
  sets.write(key, t.code, at)
  room.wake(at)
end

---@type fun(t: Ticket)
function timers.clear(t)
  sets.write(key, t.code, false)
end

return timers
