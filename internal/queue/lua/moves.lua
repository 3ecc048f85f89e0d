-- Every change of a live ticket's state, with the counts, sets and timers that go with it.
local accounts = require("accounts")
local addresses = require("addresses")
local backlog = require("backlog")
local circuit = require("circuit")
local draw = require("draw")
local expiry = require("expiry")
local gaps = require("gaps")
local histograms = require("histograms")
local kept = require("kept")
local line = require("line")
local outages = require("outages")
local pace = require("pace")
local phase = require("phase")
local pool = require("pool")
local room = require("room")
local schedule = require("schedule")
local sets = require("sets")
local subject_pace = require("subject_pace")
local subjects = require("subjects")
local tickets = require("tickets")
local timers = require("timers")
local traffic = require("traffic")

local moves = {}
local keys, settings, state = room.keys, room.settings, room.state
local now = math.floor(room.now)

-- A job's turn must reach a worker in this time, and a running job must be heard from in that.
local TURN_LEASE, RUN_LEASE = 2000, 6000
-- Until then it is offered this often, since the reply that carried it may have been lost.
local REMIND_EVERY = 500
-- An ended visit is remembered for this much longer than its pass could last.
local EXIT_MARGIN = 120000

---@type fun(t: Ticket, new_state: string)
local function enter(t, new_state)
  if t.state then
    room.announce(t.code)
  end
  t.state, state.quiet_until, room.dirty = new_state, nil, true
  tickets.save(t)
end

-- Tells the circuits that a job is under: the room's, and perhaps its subject's.
---@type fun(tell: fun(c: Circuit, t: Ticket), t: Ticket)
local function tell_circuits(tell, t)
  local own = subjects.change(t)
  tell(state, t)
  if own then
    tell(own, t)
  end
end

---@type fun(t: Ticket)
local function end_reservation(t)
  local all = t.reserved and state.reserved
  if all then
    all.count = all.count - 1
    state.reserved = all.count > 0 and all or nil
  end
  t.reserved = nil
end

---@type fun(t: Ticket, change: number)
local function count_waiting(t, change)
  if t.uncounted then
    local counts = state.uncounted or {}
    counts[t.uncounted], state.uncounted = (counts[t.uncounted] or 0) + change, counts
  else
    state.waiting, state.work = state.waiting + change, state.work + change * (t.cost or 1)
    if t.spend then
      state.extra_spend = (state.extra_spend or 0) + change * (t.spend - (t.cost or 1))
    end
  end
end

-- Takes a live ticket out of wherever it is.
---@type fun(t: Ticket)
local function leave(t)
  if t.state == "waiting" then
    count_waiting(t, -1)
    backlog.left(t)
    end_reservation(t)
    t.passed = nil
    if t.pooled then
      pool.remove(t)
    elseif t.scheduled then
      schedule.remove(t)
    end
    if not t.away then
      return line.remove(t)
    end
    t.away, t.retry_at, t.uncounted = nil, nil, nil
  elseif t.state then
    traffic.exiting(t.turn)
    state.active = state.active - 1
    if t.job and t.state == "admitted" then
      state.unstarted = state.unstarted - 1
    end
    if not t.job and now < t.due then
      local keep = math.ceil((settings.session or 0) + EXIT_MARGIN)
      redis.call("ZREMRANGEBYSCORE", keys.exits, "-inf", now - keep)
      redis.call("ZADD", keys.exits, room.now, t.id)
      redis.call("PEXPIRE", keys.exits, keep)
    end
    tell_circuits(circuit.left, t)
    if t.paced then
      subject_pace.release(subjects.change(t), t)
    end
    moves.freed()
    t.nonce, t.send_at, t.entered, t.claimed, t.paid = nil, nil, nil, nil, nil
  end
  timers.clear(t)
end

---@type fun(t: Ticket)
local function call_back(t)
  if t.callback_url then
    t.callback = { state = "pending", event = t.state }
    redis.call("ZADD", keys.outbox, now, t.code .. t.state)
    room.wake(now)
  end
end

---@type fun(t: Ticket, due: number)
local function hold_slot(t, due)
  t.due = math.floor(due)
  timers.set(t, t.due)
  tickets.save(t)
end

--- Wakes the workers if they are waiting for a slot.
function moves.freed()
  if state.stalled then
    room.wake(now)
  end
end

--- Sets when an admitted job's turn is offered again.
---@type fun(t: Ticket)
function moves.remind(t)
  timers.set(t, math.min(now + REMIND_EVERY, t.due))
end

-- Counts a ticket as waiting. It goes into the line, or aside, next.
---@type fun(t: Ticket)
local function wait(t)
  if t.state then
    leave(t)
  end
  if t.blocked or t.unproven or t.scheduled then
    t.uncounted = t.blocked and "blocked" or t.unproven and "unproven" or "scheduled"
  end
  count_waiting(t, 1)
  enter(t, "waiting")
end

-- Has a waiting job stay out of the line, until it is brought there or expires.
---@type fun(t: Ticket, put: fun(t: Ticket))
local function put_aside(t, put)
  t.away, t.due = true, 0
  timers.set(t, expiry(t))
  put(t)
end

-- Puts a ticket that has its score into the line, unless it belongs in a backlog or the pool, or is set aside.
---@type fun(t: Ticket)
local function seat(t)
  if t.job and backlog.is_used_by(t) then
    return put_aside(t, backlog.enter)
  elseif not t.pooled and not t.uncounted then
    return line.put(t)
  end
  t.away = true
  if t.pooled then
    pool.put(t)
  end
  if t.uncounted then
    timers.set(t, now + settings.hold)
  end
end

--- Sets the score that a newcomer would get, and whether it goes into the pool.
---@type fun(t: Ticket)
function moves.score(t)
  local pooled
  if phase.early and phase.gathers(t.lane) then
    t.score, pooled = draw.score(t.id), state.pooled or settings.presale or t.lane
  elseif settings.per_subject then
    t.score = state.tail + (t.cost or 1) -- it only orders the backlog
  else
    pooled = state.pooled and state.pooled[t.lane or "default"]
    t.score = pooled and (state.totals.joined or 0) + 1 or line.score(t)
  end
  if pooled or t.pooled then
    t.pooled = pooled and true or nil
  end
end

---@type fun(t: Ticket)
local function take_score(t)
  if phase.early and phase.gathers(t.lane) then
    draw.enter(t)
  elseif settings.per_subject then
    local own = subjects.of(t)
    state.tail = t.score
    traffic.arrived(t, (own and own.work or 0) + (t.cost or 1))
  elseif not t.pooled then
    line.commit(t)
    if settings.lanes or settings.fair then
      traffic.arrived(t, t.score - state.virtual_time)
    end
  end
end

---@type fun(t: Ticket)
local function accept(t)
  room.count("joined")
  if t.charged then
    accounts.charge(t, 1)
  end
  if t.task then
    state.jobs, state.bytes = state.jobs + 1, state.bytes + t.bytes
  end
end

--- Puts a newcomer into the line.
---@type fun(t: Ticket)
function moves.line_up(t)
  accept(t)
  take_score(t)
  wait(t)
  seat(t)
end

--- Has a newcomer wait aside for its `not_before`.
---@type fun(t: Ticket)
function moves.schedule(t)
  accept(t)
  t.scheduled = state.totals.joined
  wait(t)
  put_aside(t, schedule.put)
end

--- Gives a job the place that a newcomer would get: one whose time has come, or one that is run again.
---@type fun(t: Ticket)
function moves.requeue(t)
  wait(t)
  t.due, t.order = 0, nil
  moves.score(t)
  take_score(t)
  seat(t)
  room.wake(now)
end

--- Gives a newcomer a turn that is free. A visitor is taken to enter at once.
---@type fun(t: Ticket)
function moves.let_in(t)
  accept(t)
  take_score(t)
  if not t.job then
    pace.take_entry(t.cost or 1)
    t.entered = true
  end
  moves.admit(t, true)
end

--- Gives a visitor from before a draw began a place in it or, if it has opened, a latecomer's.
---@type fun(t: Ticket)
function moves.renumber(t)
  if t.charged and t.joined < state.void_before then
    accounts.charge(t, 1)
  end
  wait(t)
  gaps.close(t)
  t.joined, t.best = now, nil
  moves.score(t)
  take_score(t)
  seat(t)
  room.wake(now)
end

--- Moves an entrant of a draw from the line to the pool.
---@type fun(t: Ticket)
function moves.enter_pool(t)
  wait(t)
  t.pooled = true
  seat(t)
  draw.mark(t)
end

--- Gives a ticket of the pool the next score of its lane or, if it is crowded, of the whole line.
---@type fun(t: Ticket)
function moves.deal(t)
  wait(t)
  local crowded = draw.is_crowded(t)
  t.score = crowded and state.tail + (t.cost or 1) or line.score(t)
  t.pooled = nil
  if crowded and t.lane and (state.lanes[t.lane] or 0) < state.tail then
    state.tail = t.score -- its lane's latecomers must not follow it behind all other lanes
  else
    line.commit(t)
  end
  seat(t)
end

--- Sets a visitor aside or returns them to their place, as `blocked` and `unproven` now say.
---@type fun(t: Ticket, rescore?: fun(t: Ticket))
function moves.reseat(t, rescore)
  wait(t)
  gaps.close(t)
  if rescore then
    rescore(t)
  end
  seat(t)
  room.wake(now)
end

--- Moves a waiting visitor to another place, whether or not they are present.
---@type fun(t: Ticket, score: number)
function moves.rescore(t, score)
  if not t.away then
    return moves.reseat(t, function() t.score = score end)
  end
  t.score = score
  if gaps.has(t) then
    gaps.open(t) -- which moves its gap there
  end
  enter(t, "waiting")
end

--- Whether a visitor is out of the line only for want of a read.
---@type fun(t: Ticket): boolean
function moves.is_absent(t)
  return t.away and not t.job and not t.pooled and not t.uncounted
end

--- Takes a live ticket out of the line, or its slot, until it comes back or its timer ends.
---@type fun(t: Ticket, ends: number)
function moves.step_aside(t, ends)
  wait(t)
  t.away, t.due = true, t.job and 0 or math.min(t.due, now)
  timers.set(t, ends)
end

--- Takes a ticket whose holder has gone silent out of the line. Its place is kept.
---@type fun(t: Ticket)
function moves.go_absent(t)
  moves.step_aside(t, expiry(t))
  gaps.open(t)
end

--- Notes when the turn came of a visitor who is away.
---@type fun(t: Ticket, turn: number)
function moves.pass_over(t, turn)
  end_reservation(t)
  t.passed, room.dirty = turn, true
  tickets.save(t)
end

--- Takes a visitor from the head of the line, and keeps their turn for them until the given time.
---@type fun(t: Ticket, ends: number)
function moves.reserve(t, ends)
  moves.step_aside(t, ends)
  local reserved = state.reserved or { count = 0, last = t.score }
  reserved.count, reserved.last = reserved.count + 1, math.max(reserved.last, t.score)
  t.reserved, state.reserved = true, reserved
end

--- Moves a job to its place in its subject's backlog.
---@type fun(t: Ticket)
function moves.enter_backlog(t)
  wait(t)
  put_aside(t, backlog.enter)
end

-- The same for one that has had a turn, and so goes before any that has since come to the line from there.
---@type fun(t: Ticket)
local function return_to_backlog(t)
  moves.enter_backlog(t)
  local first = backlog.first(subjects.of(t))
  if first and first.order > t.order then
    moves.enter_backlog(first)
  end
end

--- Has a job wait outside the line until its next attempt. If its subject runs jobs in order, the others wait too.
---@type fun(t: Ticket, at: number)
function moves.retry_at(t, at)
  if subjects.is_ordered(t.subject) then
    return_to_backlog(t)
  else
    moves.step_aside(t, math.min(at, t.wait_ends or t.deadline or at))
  end
  t.retry_at, t.rest = at, nil
end

---@type fun(t: Ticket)
local function return_to_line(t)
  wait(t)
  t.due = 0
  gaps.close(t)
  line.put(t)
  room.wake(now)
end

--- Returns a ticket that is away, or has a slot, to its old place.
---@type fun(t: Ticket)
function moves.come_back(t)
  if backlog.is_used_by(t) then
    return return_to_backlog(t)
  end
  return_to_line(t)
end

--- Returns a job that has stopped the whole room to its old place in the line, so that others do not use up
--- what it waits for.
---@type fun(t: Ticket)
function moves.come_back_first(t)
  if not backlog.is_used_by(t) then
    return return_to_line(t)
  end
  return_to_backlog(t)
  if not subjects.of(t).first then
    return_to_line(t)
    backlog.enter_line(t)
  end
end

--- Brings a job from its subject's backlog, to the place of a subject that has had nothing waiting.
---@type fun(t: Ticket)
function moves.leave_backlog(t)
  if settings.per_subject then
    t.score = line.score(t)
    line.commit(t)
  else
    t.score = state.virtual_time + (t.cost or 1)
    state.tail = math.max(state.tail, t.score)
  end
  return_to_line(t)
  backlog.enter_line(t)
end

--- Gives a ticket its turn, and spends the rate on it.
---@type fun(t: Ticket, at_once?: boolean)
function moves.admit(t, at_once)
  pace.take_turn(t.cost or 1, at_once)
  line.advance(t.score)
  if t.state then
    leave(t)
  end
  if not t.turn then
    histograms.observe("wait", math.max(0, now - phase.waiting_since(t)))
  end
  if t.promised > 0 and not t.turn then
    room.count("promises")
    room.count("promised", t.promised)
    room.count("waited", now - t.joined)
  end
  room.count("admitted")
  room.count("work", t.cost or 1)
  traffic.entering()
  state.active, t.turn, t.rest = state.active + 1, room.now, nil
  enter(t, "admitted")
  if t.job then
    state.unstarted = state.unstarted + 1
    if settings.per_subject then
      subject_pace.take_turn(subjects.change(t, true), t)
    end
    tell_circuits(circuit.entered, t)
    t.due = now + TURN_LEASE
    moves.remind(t)
  elseif t.callback_url then
    moves.renew(t) -- the callback hands the pass over
    call_back(t)
  else
    hold_slot(t, now + (settings.claim_within or 0))
  end
end

--- When a visit ends, however busy it is.
---@type fun(t: Ticket): number
function moves.visit_ends(t)
  return outages.after(t.turn, settings.max_visit)
end

--- Extends a slot: a running job's lease, or a visit, which is thereby claimed.
---@type fun(t: Ticket)
function moves.renew(t)
  if t.job then
    return hold_slot(t, now + RUN_LEASE)
  end
  if not t.claimed and not t.entered then
    pace.take_entry(t.cost or 1)
  end
  t.claimed, t.entered, t.fleeting = true, nil, nil
  hold_slot(t, math.min(now + (settings.session or 0), moves.visit_ends(t)))
end

--- Begins an attempt of an admitted job, and books its send.
---@type fun(t: Ticket, nonce: string)
function moves.start(t, nonce)
  state.unstarted, t.nonce = state.unstarted - 1, nonce
  enter(t, "running")
  moves.renew(t)
  moves.freed()
  t.send_at = room.now + pace.take_send(t)
  if t.paced then
    subject_pace.take_send(subjects.change(t), t)
  end
end

--- Books a send afresh, for a sender that has missed its moment.
---@type fun(t: Ticket)
function moves.rebook(t)
  local booked = t.send_at
  t.send_at = room.now + pace.take_send(t)
  if t.paced then
    subject_pace.delay(subjects.change(t), t.send_at - booked)
  end
  moves.renew(t)
end

--- Gives up on an attempt whose worker has gone silent.
---@type fun(t: Ticket)
function moves.lose_worker(t)
  t.tries, t.unknown, t.status = (t.tries or 0) + 1, true, nil
  t.error = "the worker stopped while the job was running"
  if t.repeatable and t.tries < (settings.attempts or 0) then
    moves.come_back(t)
  else
    moves.finish(t, "failed", "worker lost")
  end
end

--- Gives a live ticket its final state.
---@type fun(t: Ticket, final: string, reason?: string)
function moves.finish(t, final, reason)
  local in_hand = t.state == "running" and not reason -- the worker that runs a task also ends it
  if t.state == "waiting" and not t.away then
    gaps.open(t)
  end
  if t.charged and not t.claimed and t.joined >= state.void_before then
    accounts.charge(t, -1)
  end
  leave(t)
  if t.job then
    tell_circuits(circuit.ended, t)
  end
  addresses.left(t)
  enter(t, final)
  room.count(final)
  t.pooled, t.blocked, t.unproven = nil, nil, nil
  t.due, t.best, t.reason = now, nil, final == "expired" and reason or nil
  if t.task then
    local request = t.bytes
    state.jobs, state.bytes, t.bytes = state.jobs - 1, state.bytes - request, nil
    if (final == "failed" or final == "expired") and settings.keep_failed then
      kept.add(t, request)
    else
      kept.discard(t, in_hand)
    end
  end
  if t.fleeting then
    return tickets.delete(t)
  end
  call_back(t)
  if final == "failed" then
    redis.call("ZADD", keys.failures, now, t.code)
  end
  sets.write(keys.finals, t.code, now + settings.keep)
  room.wake(now + settings.keep)
end

--- Ends a live ticket that is no longer wanted.
---@type fun(t: Ticket)
function moves.withdraw(t)
  moves.finish(t, t.state == "admitted" and not t.job and "done" or "cancelled")
end

return moves
