-- The start of an attempt, whoever makes it. It begins once, under a nonce that alone may renew or
-- finish it, so a start is safe to repeat and a task that asynq delivers twice does nothing.
local circuit = require("circuit")
local moves = require("moves")
local pace = require("pace")
local phase = require("phase")
local room = require("room")
local subject_pace = require("subject_pace")
local subjects = require("subjects")

local start = {}
local settings, state = room.settings, room.state

-- As many running jobs as the rate allows in this time could all be late together, and do no harm.
local SPARE = 5

--- Ends a job whose deadline would pass before it could be sent. Returns whether it did.
---@type fun(t: Ticket): boolean
function start.misses_deadline(t)
  local misses = t.deadline ~= nil and room.now + pace.send_wait(t.cost or 1) >= t.deadline
  if misses then
    moves.finish(t, "expired", "deadline")
  end
  return misses
end

--- Begins the attempt of a job that has its turn, unless the room or its subject has been stopped since.
---@type fun(t: Ticket, nonce: string)
function start.attempt(t, nonce)
  local own = subjects.of(t)
  if phase.halted() or not circuit.lets_start(state, t) or own and not circuit.lets_start(own, t) then
    moves.come_back(t)
  elseif not start.misses_deadline(t) then
    moves.start(t, nonce)
  end
end

--- What the sender of a running job needs to know, or nil if it runs under another nonce or not at all.
---@type fun(t: Ticket, nonce: string): table?
function start.booking(t, nonce)
  if t.nonce ~= nonce then
    return nil
  end
  local rate = math.min(settings.rate, subject_pace.limits(t.subject).rate or math.huge)
  return {
    ok = true, send_at = t.send_at, lax = not t.deadline and state.active - state.unstarted <= SPARE * rate / (t.cost or 1),
    tries = t.tries, spend = t.spend or t.cost, subject = t.subject, paid = t.paid, revision = settings.revision,
  }
end

return start
