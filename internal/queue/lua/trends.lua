-- What the room learns from its own traffic, for the estimate.
local room = require("room")

local trends = {}
local now, learnt = room.now, room.state.trends

-- Arrivals are remembered for about this long.
local MEMORY = 30000

-- A mean of all samples at first, and of about the last `window` later.
---@type fun(name: string, sample: number, window: number)
local function blend(name, sample, window)
  local trend = learnt[name] or { mean = 0, samples = 0 }
  trend.samples = math.min(trend.samples + 1, window)
  trend.mean = trend.mean + (sample - trend.mean) / trend.samples
  learnt[name] = trend
end

---@type fun(name: string, prior: number, weight: number): number
local function mean(name, prior, weight)
  local trend = learnt[name]
  return trend and (trend.mean * trend.samples + prior * weight) / (trend.samples + weight) or prior
end

--- Notes that a ticket has left the line, for its turn or otherwise.
---@type fun(served: boolean)
function trends.departed(served)
  blend("stay", served and 1 or 0, 300)
end

--- Notes how long a slot was held.
---@type fun(duration: number)
function trends.visited(duration)
  blend("visit", duration, 100)
end

--- Notes work that has arrived in a lane.
---@type fun(lane: string, cost: number)
function trends.arrived(lane, cost)
  learnt.arrivals = learnt.arrivals or {}
  learnt.arrivals[lane] = { sum = trends.arrival_rate(lane) * MEMORY + cost, at = now }
end

--- The share of the line that is still there when its turn comes.
---@type fun(): number
function trends.stay()
  return mean("stay", 1, 10)
end

--- How long a slot is held.
---@type fun(): number
function trends.visit()
  return mean("visit", room.settings.session or 1000, 0.01)
end

--- Work per millisecond.
---@type fun(lane: string): number
function trends.arrival_rate(lane)
  local arrivals = learnt.arrivals and learnt.arrivals[lane]
  return arrivals and arrivals.sum * math.exp(-math.max(0, now - arrivals.at) / MEMORY) / MEMORY or 0
end

return trends
