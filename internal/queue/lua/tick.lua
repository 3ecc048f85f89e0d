#!lua flags=allow-oom
-- A worker's round: gives the turns that are due and does the upkeep. Any worker may call it
-- at any time, so there is no leader.
-- Reply: the jobs to run, the callbacks to send, and how long to sleep.
local batch = require("batch")
local circuit = require("circuit")
local deadlines = require("deadlines")
local deal = require("deal")
local health = require("health")
local kept = require("kept")
local line = require("line")
local maintenance = require("maintenance")
local moves = require("moves")
local nodes = require("nodes")
local opening = require("opening")
local outages = require("outages")
local pace = require("pace")
local patrol = require("patrol")
local phase = require("phase")
local promotion = require("promotion")
local results = require("results")
local room = require("room")
local screening = require("screening")
local subjects = require("subjects")
local tickets = require("tickets")
local traffic = require("traffic")

local now, settings, state = room.now, room.settings, room.state

local MIN_HEADS, MAX_HEADS = 8, 200
local SWAMPED_SLEEP, BUSY_SLEEP, IDLE_SLEEP = 20, 1000, 15000

-- When something that stops the room ends, or starts, by the clock alone.
---@type fun(): number
local function next_change()
  local at, moments = math.huge, {
    phase.opens_at or 0, phase.gathers_at or 0, phase.closes_at,
    state.hold and state.hold.ends or 0, state.breaker and state.breaker.open_until or 0,
  }
  for lane in pairs(settings.presale or {}) do
    moments[#moments + 1] = phase.opening(lane)
  end
  for _, moment in ipairs(moments) do
    at = moment > now and math.min(at, moment) or at
  end
  return at
end

-- While slots are held, ticks are how the room tells that Redis was away, and not their holders.
---@type fun(): number
local function max_sleep()
  if state.quota and state.waiting > 0 then
    return BUSY_SLEEP -- others may spend it too
  elseif state.active == 0 then
    return IDLE_SLEEP
  end
  local shortest_slot = math.min(settings.session or 0, settings.claim_within or 0)
  return math.max(BUSY_SLEEP, math.min(IDLE_SLEEP, shortest_slot / 5))
end

---@type fun(count: number): string[]
local function heads(count)
  local codes = line.slice(0, count)
  tickets.prefetch(codes)
  return codes
end

-- The tickets to look at for the next turns.
---@type fun(): string[]
local function next_in_line()
  local codes = heads(math.max(MIN_HEADS, math.min(MAX_HEADS, pace.max_due())))
  if not subjects.allows(tickets.load(codes[1])) then
    return heads(MAX_HEADS)
  elseif circuit.passes_over(state, codes[1]) then
    return { circuit.least_failed(line.slice(0, circuit.CANDIDATES)) }
  end
  return codes
end

-- Gives a ticket its turn, unless it has to leave the line. If the room cannot give one, returns when it can.
---@type fun(t: Ticket, turns: table[]): number?
local function offer_turn(t, turns)
  if not deadlines.keeps_place(t) then
    return nil
  elseif (phase.presale or state.pooled) and (t.joined < state.void_before or t.score < 0) then
    return now -- it has yet to be moved to the pool
  elseif not subjects.allows(t) then
    return moves.enter_backlog(t)
  elseif health.must_rest(t) then
    return moves.retry_at(t, now + t.rest)
  elseif not pace.has_slot() or not circuit.allows(state) then
    state.stalled = true
    return math.huge
  end
  local blocked = state.no_front_end and t.due > 0 and math.huge or opening.blocks_until(t)
  local wait = pace.turn_wait(t.cost or 1)
  if blocked or wait > 0 then
    return blocked or now + wait
  elseif opening.reserves(t) then
    return nil
  end
  traffic.served(phase.waiting_since(t), deadlines.pass_gaps(t.score))
  moves.admit(t)
  turns[#turns + 1] = t.task and { id = t.id, task = t.task }
end

-- Gives turns from the head of the line, and returns when the next one is due.
---@type fun(turns: table[]): number
local function release(turns)
  local codes, i = next_in_line(), 1
  for _ = 1, MAX_HEADS do
    if not codes[i] then
      break
    end
    local t = tickets.load(codes[i])
    local due = offer_turn(t, turns)
    if due then
      return due
    end
    i = i + 1
    if promotion.advance(t.subject or "") then -- the job that has returned may be next
      codes, i = heads(MIN_HEADS), 1
    end
  end
  return line.size() > 0 and now or math.huge
end

-- With nobody in the line, the turn of all who are absent comes with the next one that is free. Returns when that is.
---@type fun(): number
local function pass_absent()
  if state.waiting > 0 and not pace.has_slot() then
    state.stalled = true
    return math.huge
  end
  local wait = state.waiting > 0 and pace.turn_wait(1) or 0
  if wait == 0 then
    deadlines.pass_gaps(math.huge)
  end
  return state.gaps > 0 and now + wait or math.huge
end

-- After a silence, Redis may be what was away. Slots get time to be renewed, and results to be read.
local function end_silence()
  state.grace_until = (state.active > 0 or state.nodes) and now + room.GRACE or nil
  if state.worker_until > 0 then
    state.keep_until = math.max(state.keep_until or 0, now + math.min(settings.keep, now - state.worker_until))
  end
  room.announce()
end

-- Acts on the timers that have ended, and returns when the patrol is next due.
---@type fun(turns: table[]): number
local function keep_time(turns)
  maintenance.on_timers(turns)
  return patrol()
end

return batch(function(call)
  if now > state.worker_until then
    end_silence()
  end
  outages.ticked(not settings.jobs and call.no_front_end or nil)
  if call.quota and settings.spend then
    health.quota_read(call.quota)
  end
  state.next_tick, state.stalled, room.dirty = 0, nil, true

  local turns, events, next_sample = {}, {}
  room.wants_summary, next_sample = traffic.sample(call.learnt)
  nodes.forget_dead()
  opening.expire()
  -- Without a front end, visitors' timers stand still.
  local next_patrol = state.no_front_end and math.huge or keep_time(turns)
  local next_upkeep = math.min(maintenance.start_scheduled(), maintenance.forget_finals(), maintenance.trim_kept())
  promotion.on_timers()
  results.review()
  local next_tick = math.min(next_patrol, next_sample, next_upkeep, next_change(), screening.sweep(), deal())
  local open = not phase.halted() and phase.held() == 0
  local next_turn = open and line.size() > 0 and release(turns) or math.huge
  traffic.ticked(state.reserved and math.huge or next_turn)
  if state.gaps > 0 and phase.halted() == "closed" then
    deadlines.pass_gaps(math.huge) -- the absent expire with the rest
    next_turn = state.gaps > 0 and now or math.huge
  elseif state.gaps > 0 and line.size() == 0 and (open or state.waiting == 0) and not state.no_front_end then
    next_turn = pass_absent()
  end
  state.draining = open and line.size() > 0
  local next_offer = call.swamped and now + SWAMPED_SLEEP or maintenance.offer_callbacks(events)
  local next_timer = state.no_front_end and math.huge or maintenance.next_timer()
  next_tick = math.min(next_tick, next_turn, next_offer, next_timer, promotion.next_timer())

  state.next_tick = math.max(now, math.min(next_tick, now + max_sleep()))
  state.worker_until = state.next_tick + room.GRACE
  return {
    sleep = state.next_tick - now, turns = turns, events = events, jobs = kept.requests(),
    drained = settings.retired and redis.call("EXISTS", room.keys.tickets) == 0,
  }
end)
