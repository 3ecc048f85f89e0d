-- Counts what happens in the room, for the estimate. The sums only rise; Go draws the conclusions.
local outages = require("outages")
local pace = require("pace")
local room = require("room")

local traffic = {}
local now, settings, state = room.now, room.settings, room.state

-- More gaps in a row than this are a purge, and a tick that is later than this has had an outage.
local MAX_GAPS, MAX_DELAY = 8, 400
-- A subject with no more than this many tickets waiting is light.
local LIGHT = 3
-- A worker is shown the counters at most this often, and at least half as often while flows have arrivals.
local SAMPLE_EVERY = 1000

---@type fun(): table
local function counters()
  local trends = state.trends
  trends.counters = trends.counters or { begun = state.active }
  return trends.counters
end

---@type fun(name: string, amount: number)
local function add(name, amount)
  local sums = counters()
  sums[name] = (sums[name] or 0) + amount
end

-- Visits and waits that an outage has drawn out say nothing of those to come.
---@type fun(since: number): number
local function elapsed(since)
  return settings.jobs and now - since or outages.uptime_since(since)
end

local function add_occupancy()
  local trends = state.trends
  add("occupied", state.active * elapsed(trends.occupied_at or now))
  trends.occupied_at = now
end

--- Counts a newcomer who may overtake others. With it, its subject has so much work waiting.
---@type fun(t: Ticket, depth: number)
function traffic.arrived(t, depth)
  local sums, cost, name = counters(), t.cost or 1, t.lane or "default"
  if settings.per_subject or not settings.lanes then
    name = depth < (LIGHT + 0.5) * cost and "light" or "heavy"
  end
  sums.flows = sums.flows or {}
  local flow = sums.flows[name] or { count = 0, work = 0 }
  sums.flows[name], flow.count, flow.work = flow, flow.count + 1, flow.work + cost
  state.trends.arrived_at = now
  room.wake(now + 2 * SAMPLE_EVERY)
end

--- Counts a turn given to the head of the line, and the gaps that were just ahead of it.
---@type fun(waiting_since: number, gaps: number)
function traffic.served(waiting_since, gaps)
  add("turns", 1)
  add("gaps", math.min(gaps, MAX_GAPS))
  add("waited", elapsed(waiting_since))
end

--- Counts a turn that nobody claimed.
function traffic.missed()
  add("missed", 1)
end

--- Counts a slot that is about to be taken.
function traffic.entering()
  add_occupancy()
  add("begun", 1)
end

--- Counts a slot that is about to be freed.
---@type fun(taken: number)
function traffic.exiting(taken)
  local length = elapsed(taken)
  add_occupancy()
  add("ended", 1)
  add("length", length)
  add("squares", length ^ 2)
end

--- Counts how late a tick is, and notes when the next turn is due if only the rate holds it back.
---@type fun(due: number)
function traffic.ticked(due)
  local trends = state.trends
  if trends.turn_due then
    local late = math.max(0, now - math.max(trends.turn_due, trends.ticked_at) - pace.SLACK)
    add("late", math.min(late, MAX_DELAY))
    add("paced", now - trends.ticked_at - math.max(0, late - MAX_DELAY))
  end
  trends.ticked_at, trends.turn_due = now, due < math.huge and due or nil
end

--- Stores what a worker has learnt, if anything. Returns whether to show it the counters, and when they next want a tick.
---@type fun(learnt?: string): boolean, number
function traffic.sample(learnt)
  local trends, sums = state.trends, counters()
  local arriving, events = now < (trends.arrived_at or 0) + 2 * SAMPLE_EVERY, (sums.begun or 0) + (sums.ended or 0)
  -- While nothing happens there is nothing to learn, and a later sample covers the time.
  local due = now >= (trends.sampled_at or 0) + SAMPLE_EVERY and (arriving or events ~= trends.sampled_events)
  if due then
    trends.sampled_at, trends.sampled_events = now, events
  end
  trends.learnt = learnt or trends.learnt
  return due, arriving and now + 2 * SAMPLE_EVERY or math.huge
end

--- The counters as of now.
---@type fun(): table
function traffic.counters()
  add_occupancy()
  return counters()
end

return traffic
