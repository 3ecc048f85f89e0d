-- The jobs that wait for their `not_before`. Those with the same time keep the order in which they joined.
local room = require("room")
local sets = require("sets")
local tickets = require("tickets")

local schedule = {}
local key, state = room.keys.schedule, room.state

---@type fun(t: Ticket): string
local function member(t)
  return struct.pack(">d", t.scheduled) .. t.code
end

---@type fun(t: Ticket)
function schedule.put(t)
  redis.call("ZADD", key, t.not_before, member(t))
  room.wake(t.not_before)
end

---@type fun(t: Ticket)
function schedule.remove(t)
  redis.call("ZREM", key, member(t))
  t.scheduled = nil
end

---@type fun(): number
function schedule.size()
  return state.uncounted and state.uncounted.scheduled or 0
end

--- When the next job is due.
---@type fun(): number
function schedule.next()
  return schedule.size() > 0 and sets.earliest(key) or math.huge
end

--- The first jobs that are due. It drops the entries of any that an older front end has ended.
---@type fun(count: number): Ticket[]
function schedule.due(count)
  local entries = schedule.size() > 0 and redis.call("ZRANGE", key, "-inf", room.now, "BYSCORE", "LIMIT", 0, count) or {}
  local found = {}
  for _, entry in ipairs(entries) do
    local t = tickets.load(string.sub(entry, -6))
    if t and t.state == "waiting" and t.scheduled then
      found[#found + 1] = t
    else
      state.uncounted.scheduled = schedule.size() - redis.call("ZREM", key, entry)
    end
  end
  return found
end

return schedule
