-- The leaky bucket: each call pours its cost in, and the level drains at a steady rate.
-- Pure arithmetic. Times are in milliseconds and a rate is units per millisecond.
local leaky = {}

-- Rounding must not refuse a call that is exactly on time.
local EPSILON = 1e-6

--- The level at `now`, of a bucket that stood at `level` at time `at`. It never falls below `floor`.
---@type fun(level: number, at: number, now: number, rate: number, floor: number): number
function leaky.drain(level, at, now, rate, floor)
  return math.max(floor, level - math.max(0, now - at) * rate)
end

--- How long until `cost` fits; 0 if it fits now.
---@type fun(level: number, cost: number, capacity: number, rate: number): number
function leaky.wait(level, cost, capacity, rate)
  local excess = level + cost - capacity
  return excess > EPSILON and excess / rate or 0
end

return leaky
