-- Forecasts the work that will arrive in each flow, from the last few periods of arrivals.
-- A join only counts itself; the tick works out the forecast, once a period.
local room = require("room")

local arrivals = {}
local now, learnt = room.now, room.state.trends

local PERIOD, PERIODS = 10000, 8
-- A period with this many times the usual arrivals is a burst, which is not expected to recur.
local BURST = 2.5
-- Growth counts only as far as it stands out from chance, and is followed up to now but no further.
local SIGNIFICANCE = 3

---@alias Period {at: number, length: number, count: number, squares: number, work: table<string, number>}

---@type fun(): Period
local function new_period()
  return { at = now, length = 0, count = 0, squares = 0, work = {} }
end

---@type fun(flow: string, cost: number)
function arrivals.note(flow, cost)
  local period = learnt.period or new_period()
  period.count, period.squares, period.work[flow] = period.count + 1, period.squares + cost ^ 2,
    (period.work[flow] or 0) + cost
  learnt.period = period
end

---@type fun(periods: Period[]): Period[]
local function without_bursts(periods)
  local counts, usual = {}, {}
  for i, period in ipairs(periods) do
    counts[i] = period.count
  end
  table.sort(counts)
  for _, period in ipairs(periods) do
    usual[#usual + 1] = period.count <= BURST * (counts[math.ceil(#counts / 2)] + 4) and period or nil
  end
  return usual
end

-- Fits a line to the periods. Lanes grow alike, so all arrivals together give the slope.
---@type fun(periods: Period[]): table?
local function fit(periods)
  local forecast, count, work, squares = { rates = {}, watched = 0, centre = 0 }, 0, 0, 0
  for _, period in ipairs(periods) do
    forecast.watched = forecast.watched + period.length
    forecast.centre = forecast.centre + (period.at + period.length / 2) / #periods
    count, squares = count + period.count, squares + period.squares
  end
  local tilt, spread = 0, 0
  for _, period in ipairs(periods) do
    local offset = period.at + period.length / 2 - forecast.centre
    tilt, spread = tilt + offset * period.count * PERIOD / period.length, spread + offset ^ 2 * count / #periods
    for flow, arrived in pairs(period.work) do
      forecast.rates[flow], work = (forecast.rates[flow] or 0) + arrived / forecast.watched, work + arrived
    end
  end
  if count == 0 then
    return nil
  end
  forecast.lump = squares / work
  forecast.growth = tilt ^ 2 > SIGNIFICANCE * spread and tilt / spread - SIGNIFICANCE / tilt or 0
  return forecast
end

--- Ends the period if its time is up, and renews the forecast.
function arrivals.review()
  local period = learnt.period
  if not period or now < period.at + PERIOD then
    return
  end
  -- The past stays packed, since every script reads the state.
  local past = learnt.periods and cmsgpack.unpack(learnt.periods) or {}
  period.length, past[#past + 1] = now - period.at, period
  if #past > PERIODS then
    table.remove(past, 1)
  end
  learnt.forecast = #past > 1 and fit(without_bursts(past)) or nil
  learnt.period, learnt.periods = new_period(), cmsgpack.pack(past)
end

--- The work that will arrive in a flow each millisecond of a span, and the variance of its sum.
---@type fun(flow: string, span: number): number, number
function arrivals.expect(flow, span)
  local forecast = learnt.forecast
  local rate = forecast and forecast.rates[flow]
  if not rate then
    return 0, 0
  end
  local change = math.max(-0.75, math.min(1, forecast.growth * (now - forecast.centre)))
  local work = rate * (1 + change) * span
  return rate * (1 + change), work * forecast.lump * (1 + span / forecast.watched) + (change * rate * span / 2) ^ 2
end

return arrivals
