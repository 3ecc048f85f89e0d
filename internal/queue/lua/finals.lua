-- What becomes of a ticket after its final state: it is archived for the operator, run again or forgotten.
local kept = require("kept")
local moves = require("moves")
local results = require("results")
local room = require("room")
local sets = require("sets")
local tickets = require("tickets")

local finals = {}
local keys, state = room.keys, room.state
local now = math.floor(room.now)

-- Ends what a final ticket has for its holder.
---@type fun(t: Ticket)
local function leave_finals(t)
  sets.write(keys.finals, t.code, false)
  if t.bytes then
    results.forget(t)
  end
end

--- Leaves a final ticket to the operator alone.
---@type fun(t: Ticket)
function finals.archive(t)
  leave_finals(t)
  if not t.kept then
    kept.add(t, 0)
  end
  t.archived, t.networks = true, nil
  tickets.save(t)
end

--- Removes all trace of a final ticket.
---@type fun(t: Ticket)
function finals.forget(t)
  leave_finals(t)
  if t.state == "failed" then
    redis.call("ZREM", keys.failures, t.code)
  end
  if t.kept then
    kept.remove(t)
    kept.discard(t)
  end
  tickets.delete(t)
end

--- Keeps a ticket no longer than its holder may read it, and its request not at all.
---@type fun(t: Ticket)
function finals.evict(t)
  if t.archived then
    return finals.forget(t)
  end
  kept.remove(t)
  kept.discard(t)
  tickets.save(t)
end

--- Runs a kept job again, with all its attempts and no deadline. Only `unknown` stays true of it.
---@type fun(t: Ticket)
function finals.replay(t)
  leave_finals(t)
  redis.call("ZREM", keys.failures, t.code)
  redis.call("ZREM", keys.outbox, t.code .. t.state)
  state.jobs, state.bytes, t.bytes = state.jobs + 1, state.bytes + t.kept, t.kept
  kept.remove(t)
  for _, field in ipairs({
    "archived", "callback", "reason", "deadline", "turn", "tries", "excused", "declined", "suspected", "rest",
  }) do
    t[field] = nil
  end
  room.count("replayed")
  room.announce(t.code)
  -- The time also tells its callbacks from those of its last run.
  t.state, t.promised, t.replayed = false, 0, math.max(now, t.due + 1)
  moves.requeue(t)
end

return finals
