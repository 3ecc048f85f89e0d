-- The room's two leaky buckets. One spaces turns. The other spaces what reaches the upstream or the origin,
-- because a turn takes a varying time to be used, and turns that were held up must not be used together.
local leaky = require("leaky")
local room = require("room")

local pace = {}
local now, state = room.now, room.state
local rate, burst = room.settings.rate, room.settings.burst

-- How much lateness is made up for. The rest of the promised 50 ms is for the way to the upstream.
local SLACK = 25
pace.SLACK = SLACK
-- Visitors hear of their turns by polling, so their promise has a second to spare.
local send_floor = -(room.settings.jobs and SLACK or 950) * rate
-- How many milliseconds' worth of turns may be on their way to a worker, and at most how many.
local IN_TRANSIT, MAX_IN_TRANSIT = 100, 2000

-- A cost beyond the burst would never fit. It goes when the bucket is empty, and overfills it.
---@type fun(bucket: table, cost: number, floor: number): number, number
local function measure(bucket, cost, floor)
  local level = leaky.drain(bucket.level, bucket.at, now, rate, floor)
  return leaky.wait(level, math.min(cost, burst), burst, rate), level
end

---@type fun(bucket: table, cost: number, floor: number): number
local function pour(bucket, cost, floor)
  local wait, level = measure(bucket, cost, floor)
  bucket.level, bucket.at, room.dirty = level + cost, now, true
  return wait
end

-- A newcomer to an empty line may use the burst. A line leaves one by one, and saves nothing up.
---@type fun(cost: number, at_once?: boolean): number
local function turn_floor(cost, at_once)
  if at_once then
    return 0
  end
  return burst - math.min(cost, burst) - (state.draining and SLACK * rate or 0)
end

--- How long until a job of this cost may be sent, or a visitor may enter.
---@type fun(cost: number): number
function pace.send_wait(cost)
  return (measure(state.sends, cost, send_floor))
end

--- Books a job's send, and returns how long it must wait. An unused booking of the same attempt
--- is given back, unless later ones stand on it.
---@type fun(t: Ticket): number
function pace.take_send(t)
  local sends, cost = state.sends, t.cost or 1
  if sends.last == t.nonce then
    sends.level = sends.level - cost
  end
  sends.last = t.nonce
  return pour(sends, cost, send_floor)
end

--- Counts a visitor's entry.
---@type fun(cost: number)
function pace.take_entry(cost)
  pour(state.sends, cost, send_floor)
end

--- How long until a ticket of this cost may have its turn.
---@type fun(cost: number, at_once?: boolean): number
function pace.turn_wait(cost, at_once)
  local wait = measure(state.turns, cost, turn_floor(cost, at_once))
  return math.max(wait, pace.send_wait(cost) - (room.settings.jobs and SLACK or 0))
end

---@type fun(cost: number, at_once?: boolean)
function pace.take_turn(cost, at_once)
  pour(state.turns, cost, turn_floor(cost, at_once))
end

--- Whether one more turn fits under max_active, and the workers are keeping up.
---@type fun(at_once?: boolean): boolean
function pace.has_slot(at_once)
  local in_transit = math.min(IN_TRANSIT * rate, MAX_IN_TRANSIT) + (at_once and burst or 1)
  return state.active < (room.settings.max_active or math.huge) and state.unstarted < in_transit
end

--- The most turns that could be due now.
---@type fun(): number
function pace.max_due()
  return math.ceil(SLACK * rate) + 1
end

return pace
