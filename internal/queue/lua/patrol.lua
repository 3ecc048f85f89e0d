-- Walks the line to find those who have expired or gone silent, which spares every waiting ticket a
-- timer. Frequent ticks each take a short step, so that no turn is held up by a long one. After a lap in
-- which no ticket changed, it rests until the first deadline that it saw.
-- Returns when it next has something to do.
local circuit = require("circuit")
local deadlines = require("deadlines")
local line = require("line")
local moves = require("moves")
local phase = require("phase")
local room = require("room")
local subjects = require("subjects")
local tickets = require("tickets")

local keys, now, settings, state = room.keys, room.now, room.settings, room.state

-- It looks at a piece in this time, and rests for at least so long after a lap.
local PIECE, PIECE_TIME, REST = 200, 100, 900
-- The jobs of a subject that is held for longer leave the line at once, or they would count in others' waits.
local LONG_HOLD = 10000

---@type fun(count: number)
local function step(count)
  local rank = state.patrol_rank or 0
  if rank == 0 then -- no newcomer's deadline can be sooner
    state.quiet_until = now + math.min(settings.expire_after, settings.absent_after or math.huge)
    if phase.closes_at > now then
      state.quiet_until = math.min(state.quiet_until, phase.closes_at)
    end
  end
  local codes = line.slice(rank, count)
  tickets.prefetch(codes)
  for _, code in ipairs(codes) do
    local t = tickets.load(code)
    local stays, own = deadlines.keeps_place(t), subjects.of(t)
    if stays and own and circuit.held(own) > LONG_HOLD then
      moves.enter_backlog(t)
    elseif stays then
      rank, state.quiet_until = rank + 1, state.quiet_until and math.min(state.quiet_until, deadlines.next(t))
    end
  end
  local lap_done = #codes < count
  state.patrol_rank, state.patrolled = lap_done and 0 or rank, lap_done and now + REST or now
end

local function forget_idle_subjects()
  if state.waiting == 0 then
    line.advance(state.tail)
  end
  local idle = redis.call("ZCOUNT", keys.subjects, "-inf", state.virtual_time)
  if idle > 0 then
    redis.call("ZREMRANGEBYRANK", keys.subjects, 0, math.min(idle, PIECE * 10) - 1)
    state.quiet_until = nil
  end
end

---@type fun(): number
local function rests_until()
  return state.patrol_rank == 0 and state.quiet_until or 0
end

---@type fun(): number
return function()
  local count = math.min(PIECE, math.floor((now - (state.patrolled or 0)) * PIECE / PIECE_TIME))
  if count > 0 and now >= rests_until() then
    step(count)
    forget_idle_subjects()
  end
  if state.waiting == 0 and redis.call("EXISTS", keys.subjects) == 0 then
    return math.huge
  end
  return math.max(state.patrolled + PIECE_TIME, rests_until())
end
