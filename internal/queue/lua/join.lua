#!lua
-- Gives a newcomer a turn or a place: the commit point of a join. A second call with the
-- same id only shows the ticket. Only joins are refused when Redis is out of memory.
--
-- Go judges whether a wait is too long. ARGV[6] is a queue.forecast, which clears newcomers up to a position.
-- Any other is shown where it would stand, and is sent again with a `verdict`.
-- Reply: the ticket, with a `booking` if it is a proxied request that has started, or `refused` with the cause.
local accounts = require("accounts")
local addresses = require("addresses")
local batch = require("batch")
local draw = require("draw")
local finals = require("finals")
local line = require("line")
local moves = require("moves")
local networks = require("networks")
local nodes = require("nodes")
local pace = require("pace")
local phase = require("phase")
local pool = require("pool")
local results = require("results")
local room = require("room")
local schedule = require("schedule")
local screening = require("screening")
local start = require("start")
local subjects = require("subjects")
local tickets = require("tickets")
local view = require("view")

local now, settings, state = room.now, room.settings, room.state
local joined, forecast = math.floor(now), cmsgpack.unpack(ARGV[6])

---@type fun(cause: string, retry_after?: number, v?: table): table
local function refuse(cause, retry_after, v)
  room.count("refused")
  return { refused = cause, retry_after = retry_after, ticket = v }
end

-- Set once a newcomer has been sent back for a verdict. Those after it in the batch must not pass it.
local unjudged = false

-- Forgets a final ticket that has the newcomer's code. Until the newcomer is accepted, that has to stay.
---@type fun(t: Ticket)
local function replace_old(t)
  local old = tickets.load(t.code)
  if old then
    finals.forget(old)
  end
end

---@type fun(t: Ticket, call: table): boolean
local function is_free(t, call)
  local cost = t.cost or 1
  return not unjudged and not t.pooled and not t.unproven and #pool.open_lanes() == 0
    and phase.gives_turns() and pace.has_slot(true) and pace.turn_wait(cost, true) == 0
    and (not t.task or now <= state.worker_until) and subjects.allows(t)
    and (not t.job or not state.quota or state.quota.remaining >= (t.spend or cost))
    and (not call.nonce or pace.send_wait(cost) == 0)
end

---@type fun(t: Ticket, call: table): table
local function let_in(t, call)
  replace_old(t)
  moves.let_in(t)
  addresses.joined(t, call.familiar)
  if call.nonce then
    moves.start(t, call.nonce)
  elseif call.claim and not t.job then
    moves.renew(t)
  end
  local v = view.of(t)
  v.booking = call.nonce and start.booking(t, call.nonce)
  return v
end

-- The wait that Go expects of a newcomer, or nil if it has yet to say.
---@type fun(t: Ticket, call: table, position: number): number?
local function expected_wait(t, call, position)
  if call.verdict then
    return call.verdict.wait or 0
  elseif not unjudged and forecast.stamp == state.stamp and position <= (forecast.up_to or 0) and not subjects.of(t) then
    return position * (forecast.steps[t.lane or "default"] or 0)
  elseif phase.unknowable(t) and not unjudged then
    return 0
  end
  unjudged = true
end

---@type fun(t: Ticket, call: table): table
local function line_up(t, call)
  if state.waiting + (state.uncounted and state.uncounted.unproven or 0) + schedule.size() >= settings.max_waiting then
    return refuse("max_waiting", 1 / settings.rate)
  elseif t.not_before then
    replace_old(t)
    moves.schedule(t)
    return view.attended(t, 0)
  end
  local position = view.position(t)
  local wait = expected_wait(t, call, position)
  if not wait then
    return { refused = "unjudged", ticket = view.of(t, position) }
  elseif call.verdict and call.verdict.refused then
    return refuse(call.verdict.refused, call.verdict.retry_after, view.of(t, position))
  end
  local may_tie = position > 0 and t.score <= state.tail -- equal scores are ordered by code
  t.promised = math.ceil(wait)
  replace_old(t)
  moves.line_up(t)
  addresses.joined(t, call.familiar)
  position = (may_tie or t.away) and view.position(t) or position
  if line.size() == 1 or position == 1 then
    room.wake(now)
  end
  if t.node then
    nodes.heard(t.node)
  end
  return view.attended(t, position)
end

-- A proxied request has its id until it ends, its front end has died, or it joins again to be held.
---@type fun(t: Ticket, call: table): table?
local function repeated_proxied(t, call)
  local same = call.nonce and t.caller == call.more.caller
  if same and t.node == call.more.node then
    local v = view.of(t)
    v.booking = start.booking(t, call.nonce)
    return v
  elseif not same and (t.state == "running" or nodes.is_alive(t.node)) then
    return { refused = "in_progress" }
  end
  moves.finish(t, "cancelled")
end

---@type fun(t: Ticket, call: table): table?
local function repeated(t, call)
  if t.archived then
    return nil
  elseif t.id ~= call.id then
    return { refused = "collision" }
  elseif t.job and t.fleeting then
    return repeated_proxied(t, call)
  elseif call.nonce then
    return { refused = "stored" }
  elseif t.fingerprint ~= (call.more and call.more.fingerprint) then
    return { refused = "mismatch", task = t.task }
  elseif (t.state == "waiting" or t.state == "admitted") and not networks.use(t, call.from) then
    return { refused = "elsewhere" }
  end
  local v = view.visit(t, call.claim)
  if not call.again or v.state == "waiting" or v.state == "admitted" then
    v.repeated = true
    return v
  end
end

---@type fun(call: table, code: string): table
local function join(call, code)
  local known = tickets.load(code)
  local reply = known and repeated(known, call)
  if reply then
    return reply
  elseif settings.retired then
    return { refused = "closed" } -- uncounted, since the room's state may be gone for good
  elseif phase.closed or state.stock == 0 then
    return refuse(phase.closed and "closed" or "sold_out")
  elseif call.not_after and now > call.not_after then
    return { refused = "late" } -- its task may have been swept as an orphan by now
  end

  local t = tickets.new(call.id, code, false, 0, joined, 0, 0, call.more)
  t.address = call.from
  if call.max_wait then
    t.wait_ends = now + call.max_wait
  elseif t.not_before or t.deadline then -- they come by Redis's own clock
    t.not_before = t.not_before and t.not_before + room.ahead > now and t.not_before + room.ahead or nil
    t.deadline = t.deadline and t.deadline + room.ahead
    if now >= (t.deadline or math.huge) then
      return { refused = "deadline" }
    end
  end
  local excess = t.bytes and state.bytes + t.bytes - (settings.max_bytes or 0) or 0
  if excess > 0 then
    return refuse("max_bytes", results.time_to_free(excess))
  end
  local max_visits = call.holder and 1 or t.subject and settings.visits_per_account
  if max_visits and accounts.visits(t.subject) >= max_visits then
    return refuse(call.holder and "code_used" or "visits_per_account")
  elseif max_visits then
    t.charged = true
  end
  if settings.challenge and screening.asks(t) then
    t.unproven = true
  end
  moves.score(t)
  if line.size() == 0 and not t.not_before and is_free(t, call) then
    return let_in(t, call)
  end
  return t.fleeting and not t.wait_ends and { refused = "busy" } or line_up(t, call)
end

---@type fun(call: table, code: string): table
local function join_with_code(call, code)
  if accounts.has_other_holder(call.more.subject, call.holder) then
    return refuse("code_used")
  end
  local reply = join(call, code)
  if not reply.refused then
    accounts.set_holder(call.more.subject, call.holder)
  end
  return reply
end

return batch(function(call, code)
  return (call.holder and join_with_code or join)(call, code)
end, function(calls)
  return phase.early and draw.prefetch(calls)
end)
