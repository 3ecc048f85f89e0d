-- What the room learns from its own traffic, for the estimate. Each trend is a few sums that fade,
-- so that recent traffic counts most.
local pace = require("pace")
local room = require("room")

local trends = {}
local now, settings, state = room.now, room.settings, room.state
local learnt = state.trends

-- At least this many turns and visits are remembered, and in a fast room about this long's worth.
local SAMPLES, MEMORY = 300, 20000
-- More gaps in a row than this are a purge, which says nothing of those who come next.
local LONGEST_RUN = 10
-- Likewise a worker that is later than this has had an outage, and is not always that slow.
local LONGEST_DELAY = 400
local OVERDUE = 2000

---@type fun(sums: table<string, number>, window: number)
local function fade(sums, window)
  for name, sum in pairs(sums) do
    sums[name] = sum - sum / window
  end
end

--- Notes a turn given to the head of the line, and the gaps that were just ahead of it.
---@type fun(t: Ticket, gaps: number)
function trends.served(t, gaps)
  local turns = learnt.turns or { count = 0, gaps = 0, missed = 0, waited = 0, silent = 0, awake = 0 }
  fade(turns, math.max(SAMPLES, settings.rate * MEMORY))
  turns.count, turns.gaps = turns.count + 1, turns.gaps + math.min(gaps, LONGEST_RUN)
  turns.waited = turns.waited + now - math.max(t.joined, settings.opens_at or 0)
  -- A poll that is long overdue shows how far into their wait its holder went silent.
  local expected = t.due - (settings.absent_after or 0)
  if t.due > 0 and now > expected + OVERDUE and expected > t.joined then
    turns.silent, turns.awake = turns.silent + 1, turns.awake + (expected - t.joined) / (now - t.joined)
  end
  learnt.turns = turns
end

--- Notes a tick, and when the next turn is due if only the rate holds it back.
---@type fun(due: number)
function trends.ticked(due)
  local ticks = learnt.ticks or { time = 0, lost = 0, at = now, due = math.huge }
  if ticks.due < math.huge then
    local late = math.max(0, now - math.max(ticks.due, ticks.at) - pace.SLACK)
    local lost = math.min(late, LONGEST_DELAY)
    local time = math.max(0, now - ticks.at) - late + lost
    local kept = math.exp(-time / MEMORY)
    ticks.time, ticks.lost = ticks.time * kept + time, ticks.lost * kept + lost
  end
  ticks.at, ticks.due, learnt.ticks = now, due, ticks
end

--- The share of the rate that is lost because workers are late. One delay is no trend.
---@type fun(): number
function trends.lateness()
  local ticks = learnt.ticks
  return ticks and ticks.lost > LONGEST_DELAY and (ticks.lost - LONGEST_DELAY) / ticks.time or 0
end

--- Notes a turn that nobody claimed: its holder left too late to be found absent.
function trends.missed()
  if learnt.turns then
    learnt.turns.missed = learnt.turns.missed + 1
  end
end

--- The share of those who join that leave without costing a turn, how many that is judged by, and
--- the share that might go either way. The longer the wait, the more of the silent are found out in time.
---@type fun(wait: number): number, number, number
function trends.leaving(wait)
  local turns = learnt.turns
  if not turns then
    return 0, 1, 0
  end
  local unnoticed, waited = settings.absent_after or 1, turns.waited / turns.count
  -- Those ahead wait between what the head has waited and this wait.
  local found = 1 - math.max(unnoticed, waited) / math.max(unnoticed, (waited + wait) / 2)
  -- That holds if they go silent half way, on average. If they do so sooner, more are found.
  found = math.min(1, found * math.max(1, 0.6 * (turns.silent + 1) / (turns.awake + 0.6)))
  local missed = math.min(turns.missed, turns.count)
  local places = turns.count + turns.gaps + LONGEST_RUN
  -- One leaver is no trend.
  return math.max(0, turns.gaps + missed * found - 1) / places, places,
    missed / places * math.min(1, wait / unnoticed) * math.min(1, 2 * unnoticed / math.max(wait, 1))
end

-- Adds the time that slots have been held since they last changed hands.
---@type fun(): table<string, number>
local function visits_so_far()
  local visits = learnt.visits or { held = 0, begun = 0, ended = 0, sum = 0, squares = 0 }
  visits.held = visits.held + state.active * math.max(0, now - (learnt.visits_at or now))
  learnt.visits, learnt.visits_at = visits, now
  return visits
end

--- Notes that a slot is about to be taken.
function trends.entering()
  local visits = visits_so_far()
  visits.begun = visits.begun + 1
end

--- Notes that a slot is about to be freed, and how long it was held.
---@type fun(length: number)
function trends.exiting(length)
  local visits = visits_so_far()
  fade(visits, math.max(SAMPLES, 2 * state.active))
  visits.ended, visits.sum, visits.squares = visits.ended + 1, visits.sum + length, visits.squares + length ^ 2
end

--- How long a slot is held, the variance of that over its square, and how many visits it is judged by.
--- Short visits end first, so the mean of those that have ended would be too low. This counts the
--- time of those still inside too, and what they are likely to have left.
---@type fun(): number, number, number
function trends.visit()
  local visits, guess = visits_so_far(), settings.session or 1000
  if visits.sum == 0 then
    return guess, 1, 1
  end
  local open = visits.begun - visits.ended
  local settled = math.min(1, visits.ended / math.max(1, open))
  local left = settled * visits.squares / visits.sum / 2 + (1 - settled) * math.min(guess, visits.held / visits.ended)
  local variety = settled * (visits.squares * visits.ended / visits.sum ^ 2 - 1) + 1 - settled
  return math.max(0, visits.held + open * left) / math.max(1, visits.begun), math.max(0, variety), visits.ended
end

return trends
