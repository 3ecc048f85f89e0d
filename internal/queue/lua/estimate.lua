-- How long a ticket will wait: until the slowest of the rate, the cap and the quota has let
-- through those ahead who stay, and those who will yet overtake from other lanes.
local pace = require("pace")
local phase = require("phase")
local room = require("room")
local trends = require("trends")

local estimate = {}
local now, settings, state = room.now, room.settings, room.state

-- The work that other lanes will put ahead of a ticket within `wait`.
---@type fun(t: Ticket, wait: number): number
local function overtaking(t, wait)
  local work = 0
  for lane, weight in pairs(settings.lanes) do
    local gap = t.score - math.max(state.virtual_time, state.lanes[lane] or 0)
    if gap > 0 then
      work = work + math.min(gap * weight, trends.arrival_rate(lane) * wait)
    end
  end
  return work
end

-- The wait behind so many tickets, if a quota runs out first.
---@type fun(ahead: number, mean_cost: number): number
local function quota_wait(ahead, mean_cost)
  local quota = state.quota
  local short = quota and (ahead + 1) * mean_cost - quota.remaining or 0
  if short <= 0 then
    return 0
  end
  local before = math.max(0, short - mean_cost)
  return quota.renews - now + math.floor(before / quota.limit) * quota.period + before % quota.limit / settings.rate
end

--- The likely wait, the bounds of its range, and what holds the room if anything does.
---@type fun(t: Ticket, position: number): number, number, number, string?
function estimate.wait(t, position)
  local held, reason = phase.held()
  local stay, mean_cost = trends.stay(), state.work / state.waiting
  local first = math.max(held, pace.turn_wait(t.cost or 1))
  local ahead = (position - 1) * stay
  local wait, doubt = first + ahead * mean_cost / settings.rate, 0.03 + (1 - stay) / 2

  if settings.lanes then
    local plain = wait
    for _ = 1, 8 do
      wait = plain + overtaking(t, wait) * stay / settings.rate
    end
    ahead = ahead + (wait - plain) * settings.rate / mean_cost
    doubt = doubt + 0.3 * (wait - plain) / (wait + 1)
  end
  if settings.max_active then
    local for_slot = held + (ahead + 1 + state.active - settings.max_active) * trends.visit() / settings.max_active
    if for_slot > wait then
      wait, doubt = for_slot, doubt + 0.25
    end
  end
  local for_quota = quota_wait(ahead, mean_cost)
  if for_quota > wait then
    wait, doubt, reason = for_quota, 0.01, "quota"
  end
  if t.retry_at and t.retry_at - now > wait then
    wait, reason = t.retry_at - now, "retry"
  end
  return wait, wait * (1 - doubt), wait * (1 + doubt), reason
end

--- Whether stock will probably be gone before this position is reached.
---@type fun(position: number): boolean?
function estimate.unlikely(position)
  if not state.stock then
    return nil
  end
  -- Until sales say otherwise, each visit is taken to buy one.
  local visits = (state.totals.admitted or 0) - state.active - state.stocked.visits
  local per_visit = (state.stocked.units - state.stock + 10) / (math.max(0, visits) + 10)
  return ((position - 1) * trends.stay() + state.active) * per_visit >= state.stock * 1.2 or nil
end

return estimate
