#!lua
-- Lines up many plain visitors at once, behind those who already wait in arrival order. Only the
-- first and the last get an estimate of their own. It takes all or none, and leaves every case
-- but this one, a repeat included, to join.lua.
-- Reply: the first ticket and the last, or an empty table.
local batch = require("batch")
local line = require("line")
local phase = require("phase")
local room = require("room")
local tickets = require("tickets")
local view = require("view")

local settings, state = room.settings, room.state
local joined = math.floor(room.now)

---@type fun(count: number): boolean
local function is_plain_line(count)
  return line.size() > 0 and state.waiting + count <= settings.max_waiting
    and not (settings.lanes or settings.fair or phase.early or phase.closed or state.stock == 0)
end

---@type fun(count: number)
local function grow(count)
  state.waiting, state.work = state.waiting + count, state.work + count
end

return batch(function(call)
  local ids, count = call.ids, #call.ids
  local codes = is_plain_line(count) and tickets.unused_codes(ids)
  if not codes then
    return {}
  end
  grow(count)
  local first = view.waiting({ score = state.tail + 1 }, line.size() + 1)
  local last = view.waiting({ score = state.tail + count }, line.size() + count)
  if (last.wait or 0) > settings.max_wait then
    grow(-count)
    return {}
  end

  local wait, due = first.wait or 0, view.presence(last.poll)
  local step = ((last.wait or 0) - wait) / (count - 1)
  for i, code in ipairs(codes) do
    tickets.insert(ids[i], code, line.append(code), joined, due, wait + (i - 1) * step)
  end
  room.count("joined", count)
  return { first = first, last = last }
end)
