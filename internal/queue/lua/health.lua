-- Decides whose circuit an upstream's answer counts for. With `fair: subject` or `per_subject` it is
-- the subject's, and the room's only once several subjects in a row have had the same answer.
local circuit = require("circuit")
local room = require("room")
local subjects = require("subjects")

local health = {}
local now, state = room.now, room.state

-- So many subjects in a row, or so many suspect jobs, speak for the whole room.
local SEVERAL_SUBJECTS, SEVERAL_SUSPECTS = 3, 5

-- Adds a name to a list that each success empties, and returns whether it has so many.
---@type fun(list: string, name: string, several: number): boolean
local function has_several(list, name, several)
  local names = state[list] or {}
  local known = #names == several
  for _, other in ipairs(names) do
    known = known or other == name
  end
  names[#names + 1], state[list] = not known and name or nil, names
  return #names == several
end

-- Whether a job was declined before, and others have succeeded since, with no hold of the room after them.
---@type fun(t: Ticket): boolean
local function is_suspect(t)
  return t.declined ~= nil and (state.succeeded_turn or 0) > math.max(t.declined, state.declined or 0)
end

---@type fun(c: Circuit, t: Ticket)
local function note_repeat(c, t)
  if t.tries or t.declined then
    c.repeating = true
  end
end

---@type fun(t: Ticket)
function health.succeeded(t)
  local own = subjects.change(t)
  if own then
    circuit.succeeded(own, t)
    own.hold = circuit.held(own) > 0 and own.hold or nil
  end
  state.succeeded_turn, room.dirty = math.max(state.succeeded_turn or 0, t.turn), true
  if state.failing or state.declining or state.suspects or state.shortest_hold then -- tickets.new says why a nil costs
    state.failing, state.declining, state.suspects, state.shortest_hold = nil, nil, nil, nil
  end
  if circuit.succeeded(state, t) then
    room.announce()
    room.wake(now)
  end
end

--- Takes in that a long attempt is going well. That counts only for a probe: it says nothing of newer requests.
---@type fun(t: Ticket)
function health.progressed(t)
  local own = subjects.of(t)
  if circuit.is_probe(state, t) or own and circuit.is_probe(own, t) then
    health.succeeded(t)
  end
end

--- Counts a failure. Returns whether it is part of an outage, and so not the job's fault.
---@type fun(t: Ticket, outcome: table): boolean
function health.failed(t, outcome)
  local own = subjects.OWN_CIRCUITS and not outcome.unreachable and subjects.change(t, true)
  if own then
    circuit.failed(own, t, false, true)
  end
  note_repeat(own or state, t)
  if circuit.failed(state, t, outcome.unreachable, not own or has_several("failing", t.subject or "", SEVERAL_SUBJECTS)) then
    room.count("trips")
    room.announce()
  end
  local declined = outcome.status and not outcome.unknown
  local open = state.breaker or own and own.breaker and not (declined and is_suspect(t))
  t.declined = t.declined or declined and now or nil
  return open and outcome.outage and outcome.retry or false
end

--- Stops the whole room's turns for a while.
---@type fun(pause: number, reason: string, t?: Ticket)
function health.hold_room(pause, reason, t)
  if circuit.hold(state, pause, reason, t) then
    room.announce()
  end
end

--- Ends the holds for a quota that a job is under, since some of that has been given back.
---@type fun(t: Ticket)
function health.refunded(t)
  for _, c in ipairs({ state, subjects.change(t) }) do
    if select(2, circuit.held(c)) == "quota" then
      c.hold, room.dirty = nil, true
      room.wake(now)
    end
  end
end

--- Takes in how the room's quota stands. It may have been given back to, or cleared, from elsewhere.
---@type fun(quota: table)
function health.quota_read(quota)
  state.quota = quota
  if circuit.held(state) > 0 and quota.remaining >= (state.hold.needs or math.huge) then
    state.hold = nil
    room.announce()
  end
end

--- Takes in the pause that the upstream has asked for, and says whose fault that is.
---
--- A suspect does not hold the room, so the next jobs show whether the upstream takes them. If none of
--- those is declined either, the fault is the job's when it is declined again.
---@type fun(t: Ticket, pause: number, reason: string): "upstream"|"unproven"|"job"
function health.declined(t, pause, reason)
  local own = subjects.OWN_CIRCUITS and subjects.change(t, true)
  local suspect = is_suspect(t) and (own or not has_several("suspects", t.code, SEVERAL_SUSPECTS))
  local proven = suspect and t.suspected and t.suspected > math.max(state.declined or 0, own and own.declined or 0)
  local holds_room = not suspect
  note_repeat(own or state, t)
  if own then
    -- A subject that was held before is no news of the room.
    holds_room = not own.hold and has_several("declining", t.subject or "", SEVERAL_SUBJECTS)
    circuit.hold(own, pause, reason)
    if not suspect then
      own.declined = now
    end
    state.shortest_hold = math.min(pause, state.shortest_hold or pause)
  end
  if holds_room then
    state.declined = now
    health.hold_room(own and state.shortest_hold or pause, reason)
  end
  t.suspected = suspect and now or nil
  return proven and "job" or suspect and "unproven" or "upstream"
end

--- Whether a job has to leave the upstream to others for a while, since nothing has succeeded after it
--- was declined again. Callers at the gate cannot wait out a hold, and would otherwise never get a try.
---@type fun(t: Ticket): boolean
function health.must_rest(t)
  return t.rest ~= nil and (subjects.of(t) or state).repeating or false
end

--- Ends every hold. Returns whether there may have been any.
---@type fun(): boolean
function health.lift()
  if circuit.held(state) == 0 and not state.subjects then
    return false
  end
  state.lifted = now
  subjects.review_all()
  state.hold, state.repeating, state.declining, state.shortest_hold, room.dirty = nil, nil, nil, nil, true
  room.announce()
  room.wake(now)
  return true
end

return health
