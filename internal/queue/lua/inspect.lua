#!lua flags=allow-oom
-- Answers questions about a room, at a cost that barely grows with its line. No ticket changes.
local addresses = require("addresses")
local backlog = require("backlog")
local batch = require("batch")
local circuit = require("circuit")
local gaps = require("gaps")
local histograms = require("histograms")
local kept = require("kept")
local line = require("line")
local listing = require("listing")
local phase = require("phase")
local pool = require("pool")
local room = require("room")
local subjects = require("subjects")
local tickets = require("tickets")
local view = require("view")

local keys, state = room.keys, room.state
local questions = {}

local PAGE, TOP_ADDRESSES = 2000, 20

---@type fun(): table
function questions.stats()
  local reason = phase.unknowable() or phase.early and line.size() == 0 and "early" or nil
  local backlogged, stopped, subject = backlog.total()
  room.wants_summary = not reason and line.size() + backlogged > 0
  local held, cause = phase.held()
  reason = reason or cause
  if stopped and line.size() + state.active == 0 and not reason then -- all wait for their own subjects
    local due = subjects.next_due(stopped, subject)
    held = due < math.huge and due - room.now or 0
    reason = stopped.breaker and "upstream_down" or select(2, circuit.held(stopped)) or "per_subject"
  end
  return {
    waiting = state.waiting, away = math.max(0, state.waiting - line.size() - backlogged - pool.size()),
    backlogged = backlogged, active = state.active, uncounted = state.uncounted,
    addresses = not room.settings.jobs and addresses.top(TOP_ADDRESSES) or nil,
    kept = kept.requests() - state.jobs, kept_bytes = room.settings.jobs and state.kept and state.kept.bytes or nil,
    jobs = state.jobs, bytes = state.bytes, stock = state.stock, totals = state.totals,
    reason = reason, held = held, breaker = circuit.breaker(state),
    worker = room.now <= state.worker_until,
  }
end

-- The scores at those of the given positions that the line reaches, and at its end. At some, the gaps ahead too.
---@type fun(call: table): table
function questions.snapshot(call)
  room.wants_summary = true
  local size, scores, gaps_ahead = phase.halted() == "early" and 0 or line.size(), {}, {}
  for i, position in ipairs(size > line.EXACT and call.positions or {}) do
    scores[i] = line.score_at(math.min(position, size))
    if (i - 1) % call.gaps_every == 0 then
      gaps_ahead[#gaps_ahead + 1] = gaps.before(scores[i])
    end
    if position >= size then
      break
    end
  end
  return { scores = scores, gaps = gaps_ahead }
end

---@type fun(t?: Ticket): table?
local function record(t)
  return t and {
    id = t.id, view = view.of(t), joined = t.joined, subject = t.subject, lane = t.lane, cost = t.cost, address = t.address,
    forfeited = t.forfeited, target = t.target, spend = t.spend, not_before = t.not_before, deadline = t.deadline,
    kept = t.kept ~= nil and t.task ~= nil,
  }
end

---@type fun(call: table): table
function questions.lookup(call)
  return { records = { record(tickets.load(call.code)) } }
end

---@type fun(call: table): table
function questions.list(call)
  local found, cursor = listing.piece(call)
  for i, t in ipairs(found) do
    found[i] = call.brief and { id = t.id, view = { state = t.state, unknown = t.unknown } } or record(t)
  end
  return { records = found, cursor = cursor }
end

---@type fun(call: table): table
function questions.exits(call)
  local found, exits = redis.call("ZRANGE", keys.exits, call.since or 0, "+inf", "BYSCORE", "LIMIT", 0, PAGE,
    "WITHSCORES"), {}
  for i = 1, #found, 2 do
    exits[#exits + 1] = { id = found[i], at = tonumber(found[i + 1]) }
  end
  return { exits = exits, more = #exits == PAGE, void_before = state.void_before }
end

---@type fun(): table
function questions.histograms()
  return { wait = histograms.read("wait"), latency = histograms.read("latency") }
end

---@type fun(): table
function questions.draw()
  return { seed = state.seed, gathering = phase.early, entries = redis.call("STRLEN", keys.draw) / 8 }
end

return batch(function(call)
  return questions[call.question](call)
end)
