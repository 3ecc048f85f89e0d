-- What lanes and subjects mean for a wait: how much work is ahead, and how much will yet get ahead.
local arrivals = require("arrivals")
local room = require("room")

local flows = {}
local settings, state = room.settings, room.state

-- Under `fair`, a subject with no more than this many tickets waiting overtakes any backlog.
local LIGHT = 4
-- However fast they come, those subjects are taken to leave this share of the rate to the rest.
local LEAST_SHARE = 0.25
-- How far arrivals drift from their forecast, and how far off a guess at what subjects will send is.
local DRIFT, SUBJECT_DOUBT = 0.05, 0.25

--- Notes a newcomer who may overtake others.
---@type fun(t: Ticket)
function flows.arrived(t)
  local cost = t.cost or 1
  if settings.lanes then
    arrivals.note(t.lane or "default", cost)
  elseif settings.fair then
    arrivals.note(t.score - state.virtual_time <= LIGHT * cost and "light" or "heavy", cost)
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

-- How much work each other flow could still put ahead of a ticket, and what part of the heavy
-- subjects' arrivals that concerns.
---@type fun(t: Ticket): table<string, number>, number?
local function openings(t)
  local from, found = state.virtual_time, {}
  if settings.fair then
    local shallow = from + LIGHT * (t.cost or 1)
    if t.score > shallow then
      -- A shorter backlog is taken to reach half way to this ticket.
      local shorter = redis.call("ZCOUNT", room.keys.subjects, shallow, t.score - 0.5)
      local longer = redis.call("ZCOUNT", room.keys.subjects, t.score - 0.5, "+inf")
      found.light, found.heavy = math.huge, shorter * (t.score - shallow) / 2
      return found, shorter / (shorter + 2 * math.max(1, longer))
    end
    return found
  end
  for lane, weight in pairs(settings.lanes) do
    local gap = t.score - math.max(from, state.lanes[lane] or 0)
    found[lane] = gap > 0 and lane ~= (t.lane or "default") and gap * weight or nil
  end
  return found
end

--- Lengthens a wait by those who will overtake, given the time that a unit of their work takes.
--- Returns the wait, and the variance that they add.
---@type fun(t: Ticket, plain: number, unit: number): number, number
function flows.overtake(t, plain, unit)
  local open, heavy_part = openings(t)
  local wait, variance = plain / LEAST_SHARE, 0
  if settings.lanes then
    wait = plain
    for _, work in pairs(open) do
      wait = wait + work * unit
    end
  end
  -- From the longest wait down: a flow either fills its opening, or takes a share of all the time.
  for _ = 1, 3 do
    local fixed, share, noise = plain, 1, 0
    for flow, work in pairs(open) do
      local rate, scatter = arrivals.expect(flow, wait)
      rate = flow == "heavy" and rate * (heavy_part or 1) or rate
      if rate * wait >= work then
        fixed = fixed + work * unit
        -- A flow that only just fills its opening may fall short of it.
        noise = noise + math.max(0, math.sqrt(scatter) - (rate * wait - work) / 2) ^ 2
      else
        share, noise = share - rate * unit, noise + scatter + (DRIFT * rate * wait) ^ 2
      end
    end
    share = math.max(share, settings.fair and LEAST_SHARE or 1e-6)
    wait, variance = math.min(wait, fixed / share), noise * (unit / math.max(share, LEAST_SHARE)) ^ 2
  end
  return wait, variance + (settings.fair and SUBJECT_DOUBT * (wait - plain) or 0) ^ 2
end

return flows
