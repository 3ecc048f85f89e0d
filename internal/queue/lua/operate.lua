#!lua flags=allow-oom
-- What an operator does to single tickets, which they know by their codes.
-- Reply: an empty table, or `refused` with the cause.
local batch = require("batch")
local finals = require("finals")
local line = require("line")
local moves = require("moves")
local phase = require("phase")
local room = require("room")
local tickets = require("tickets")

local actions = {}

---@type fun(t: Ticket, call: table): string?
function actions.replay(t, call)
  if not t.kept or not t.task or not room.settings.jobs then
    return "not_kept"
  elseif t.unknown and not call.confirm then
    return "unconfirmed"
  end
  finals.replay(t)
end

-- A live ticket is ended as its holder would end it, so that they hear of that.
---@type fun(t: Ticket): string?
function actions.remove(t)
  if t.state == "running" then
    return "running"
  elseif t.state == "waiting" or t.state == "admitted" then
    moves.withdraw(t)
  else
    finals.forget(t)
  end
end

---@type fun(t: Ticket): string?
function actions.front(t)
  if t.job or t.state ~= "waiting" or t.uncounted or phase.is_early(t) then
    return "not_waiting"
  end
  moves.rescore(t, line.before_head(t))
end

return batch(function(call, code)
  local t = tickets.load(code)
  if not t or call.state and t.state ~= call.state then -- it may have moved on since it was listed
    return { refused = "not_found" }
  end
  return { refused = actions[call.action](t, call) }
end)
