-- What lanes and subjects mean for a wait: how much work is ahead, and how much will yet get ahead.
local arrivals = require("arrivals")
local room = require("room")

local flows = {}
local settings, state = room.settings, room.state
local learnt = state.trends

-- Under `fair`, a subject with no more than this many tickets waiting is light, and overtakes any
-- backlog. The share of arrivals that such subjects send is learnt from about so many tickets.
local LIGHT, LIGHT_SAMPLES = 3, 100
-- However fast they come, other subjects are taken to leave this share of the rate to a backlog.
local LEAST_SHARE = 0.125
-- A subject with a longer backlog is taken to send this many times what one with a shorter does.
local LONGER_SENDS = 2
-- How far off a guess at what subjects will send is.
local SUBJECT_DOUBT = 0.35
-- The search for a wait has settled after so many rounds.
local ROUNDS = 3

--- Some `part` of what arrives in a flow will get ahead of a ticket, until it has filled its `opening`.
---@alias Rival {flow: string, part: number, opening: number}

--- Notes a newcomer who may overtake others.
---@type fun(t: Ticket)
function flows.arrived(t)
  local cost = t.cost or 1
  if settings.lanes then
    arrivals.note(t.lane or "default", cost)
  elseif settings.fair then
    arrivals.note("subjects", cost)
    local share, is_light = learnt.light or 1, t.score - state.virtual_time < (LIGHT + 0.5) * cost
    learnt.light = share + ((is_light and 1 or 0) - share) / LIGHT_SAMPLES
  end
end

--- The mean cost of the `places` ahead of a ticket, gaps included. Scores tell, where they count work.
---@type fun(t: Ticket, places: number): number
function flows.mean_cost(t, places)
  local cost, from = t.cost or 1, state.virtual_time
  local others = state.work - cost
  if state.work == state.waiting or places == 0 then
    return 1
  elseif settings.fair or t.score <= from or from == 0 and state.seed then
    return math.max(1, others / math.max(1, state.waiting - 1))
  end
  local work = t.score - from - cost
  if settings.lanes then
    work = -cost
    for lane, weight in pairs(settings.lanes) do
      local last = lane == (t.lane or "default") and t.score or state.lanes[lane] or 0
      work = work + math.max(0, math.min(t.score, last) - from) * weight
    end
  end
  return math.max(1, math.min(work / places, others))
end

---@type fun(t: Ticket): Rival[]
local function rival_lanes(t)
  local rivals = {}
  for lane, weight in pairs(settings.lanes) do
    local gap = t.score - math.max(state.virtual_time, state.lanes[lane] or 0)
    if gap > 0 and lane ~= (t.lane or "default") then
      rivals[#rivals + 1] = { flow = lane, part = 1, opening = gap * weight }
    end
  end
  return rivals
end

-- The light subjects, and those whose backlog ends before this ticket.
---@type fun(t: Ticket, work_ahead: number): Rival[]
local function rival_subjects(t, work_ahead)
  local key, cost, from, light = room.keys.subjects, t.cost or 1, state.virtual_time, learnt.light or 1
  local depth = t.score - from
  if depth <= cost then
    return {}
  end
  local rivals = { { flow = "subjects", part = light * (1 - cost / depth), opening = math.huge } }
  -- Scores go up by a cost at a time, so these bounds lie between them. The second is below the ticket's own subject.
  local shallow, deep = from + (LIGHT - 0.5) * cost, t.score - 1.5 * cost
  if deep > shallow then
    local few = redis.call("ZCOUNT", key, from + cost / 1000, shallow)
    local shorter = redis.call("ZCOUNT", key, shallow, deep)
    local longer = math.max(1, redis.call("ZCOUNT", key, deep, "+inf"))
    -- The opening is what would be ahead if every backlog reached this ticket, less what is.
    rivals[2] = {
      flow = "subjects", part = (1 - light) * shorter / (shorter + LONGER_SENDS * longer),
      opening = math.max(0, (shorter + longer) * depth + few * cost - work_ahead),
    }
  end
  return rivals
end

-- One round of the search for a wait: within a `guess` at it, a rival either fills its opening or
-- takes a share of all the time. Returns a better guess, and its variances below and above.
---@type fun(rivals: Rival[], guess: number, plain: number, unit: number): number, number, number
local function refine(rivals, guess, plain, unit)
  local fixed, share, below, above = plain, 1, 0, 0
  for _, rival in ipairs(rivals) do
    local rate, burst, less, more = arrivals.expect(rival.flow, guess)
    local part = rival.part
    local spare = rival.opening - (rate * guess + burst) * part
    if spare > 0 then
      fixed, share = fixed + burst * part * unit, share - rate * part * unit
    else
      fixed = fixed + rival.opening * unit
    end
    -- The range is about two deviations wide each way, and no rival gets past its opening.
    below = below + math.max(0, less * part + math.min(0, spare) / 2) ^ 2
    above = above + math.min(more * part, math.max(0, spare) / 2) ^ 2
  end
  -- A longer wait lets yet more overtake, which magnifies each error.
  local scale = (unit / math.max(share, LEAST_SHARE)) ^ 2
  return share > 0 and math.min(guess, fixed / share) or guess, below * scale, above * scale
end

--- Lengthens a wait by those who will overtake, given the time that a unit of their work takes.
--- Returns the wait, and the variances that they add below it and above it.
---@type fun(t: Ticket, plain: number, unit: number, work_ahead: number): number, number, number
function flows.overtake(t, plain, unit, work_ahead)
  local rivals = settings.lanes and rival_lanes(t) or rival_subjects(t, work_ahead)
  -- The search starts from the longest wait that there could be.
  local wait, below, above = plain, 0, 0
  for _, rival in ipairs(rivals) do
    wait = wait + rival.opening * unit
  end
  if not settings.lanes then
    wait = math.min(wait, plain / LEAST_SHARE)
  end
  for _ = 1, ROUNDS do
    wait, below, above = refine(rivals, wait, plain, unit)
  end
  local doubt = settings.lanes and 0 or (SUBJECT_DOUBT * (wait - plain)) ^ 2
  return wait, below + doubt, above + doubt
end

return flows
