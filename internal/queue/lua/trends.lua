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
local LONGEST_RUN = 8
-- Likewise a worker that is later than this has had an outage, and is not always that slow.
local LONGEST_DELAY = 400
-- A poll that is this late is not coming.
local OVERDUE = 2000
-- Where in their wait, on average, the first missed poll falls of those who go silent at any time.
local MIDWAY = 0.57
-- A share of leavers is out of at least this many places, so that the first few do not count for much.
local FEWEST_PLACES = 50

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

-- Of the silent who would cost a turn at the head of the line, the share that a longer wait finds in time.
---@type fun(turns: table<string, number>, wait: number): number
local function found_in_time(turns, wait)
  local waited = turns.waited / turns.count
  local too_short = math.max(settings.absent_after or 1, waited)
  if wait <= too_short then
    return 0
  end
  -- Those ahead wait between what the head has waited and this wait. The sooner they go silent, the more are found.
  local long_enough = (wait - too_short) / (wait - waited)
  local sooner = math.max(1, MIDWAY * (turns.silent + 1) / (turns.awake + MIDWAY)) ^ 2
  return long_enough * math.min(1, sooner * (wait - too_short) / (wait + too_short))
end

--- The share of those who join that leave without costing a turn, how many that is judged by, and
--- the part of that share which is silent and has yet to be found.
---@type fun(wait: number): number, number, number
function trends.leaving(wait)
  local turns = learnt.turns
  if not turns then
    return 0, FEWEST_PLACES, 0
  end
  local places = math.max(FEWEST_PLACES, turns.count + turns.gaps)
  local silent = turns.missed > 0 and math.min(turns.missed, turns.count) * found_in_time(turns, wait) or 0
  -- One leaver is no trend.
  return math.max(0, turns.gaps + silent - 1) / places, places, silent / places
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

--- How long a slot is held, the variance of that over its square, how many visits it is judged by, and how
--- far it has settled from a guess (0) to a measure (1). Short visits end first, so the mean of those that
--- have ended would be too low. This counts the time of those still inside too, and what they have left.
---@type fun(): number, number, number, number
function trends.visit()
  local visits, guess = visits_so_far(), settings.session or 1000
  if visits.sum == 0 then
    return guess, 1, 1, 0
  end
  local open = visits.begun - visits.ended
  local settled = math.min(1, visits.ended / math.max(1, open))
  local left = settled * visits.squares / visits.sum / 2 + (1 - settled) * math.min(guess, visits.held / visits.ended)
  local variety = settled * (visits.squares * visits.ended / visits.sum ^ 2 - 1) + 1 - settled
  return math.max(0, visits.held + open * left) / math.max(1, visits.begun), math.max(0, variety),
    visits.ended, settled
end

return trends
