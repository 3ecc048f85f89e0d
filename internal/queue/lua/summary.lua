-- What Go needs to know of the room to tell a wait. It rides once on the reply to a batch, as a queue.summary.
local depths = require("depths")
local line = require("line")
local pace = require("pace")
local phase = require("phase")
local pool = require("pool")
local room = require("room")
local stock = require("stock")
local traffic = require("traffic")

local keys, settings, state = room.keys, room.settings, room.state

-- How many subjects have tickets waiting, and the last scores of the 1st, 2nd, 4th... that reach furthest back.
---@type fun(): number, number[]
local function backlogs()
  local count, scores, rank = redis.call("ZCOUNT", keys.subjects, state.virtual_time + 0.001, "+inf"), {}, 1
  while rank <= count do
    scores[#scores + 1], rank = tonumber(redis.call("ZRANGE", keys.subjects, -rank, -rank, "WITHSCORES")[2]), rank * 2
  end
  return count, scores
end

---@type fun(): table
return function()
  local summary = {
    epoch = settings.epoch, stamp = state.stamp, void_before = state.void_before, halt = phase.halt(),
    rate = settings.rate, max_active = settings.max_active, next_turn = pace.turn_wait(1), quota = state.quota,
    waiting = state.waiting, work = state.work, line = line.size(), reserved = state.reserved, gaps = state.gaps,
    active = state.active, virtual_time = state.virtual_time, tail = state.tail, overtakes = state.overtakes,
    lanes = next(state.lanes) and state.lanes, drawn = state.seed ~= nil, subject_records = state.subjects,
    depths = depths.list(), extra_spend = state.extra_spend, usage = state.usage,
    counters = traffic.counters(), learnt = state.trends.learnt, stock = stock.summary(),
  }
  if phase.early or state.pooled then
    summary.opens_at, summary.spread, summary.presale = phase.early and phase.opens_at or nil, phase.spread(), phase.presale
  end
  if state.pooled then -- they are in nobody's way yet
    local waiting = math.max(summary.line, state.waiting - pool.size())
    summary.waiting, summary.work = waiting, state.work * waiting / math.max(1, state.waiting)
  end
  if settings.fair then
    summary.subjects, summary.backlogs = backlogs()
  end
  return summary
end
