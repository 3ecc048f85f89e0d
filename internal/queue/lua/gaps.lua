-- The places of those who have left the line, kept until its head has passed them. They show what
-- share of a stretch of the line left, however early or late, and in any order of service.
local room = require("room")

local gaps = {}
local key, state = room.keys.gaps, room.state

local PIECE = 1000

--- Notes that a ticket has left the line before its turn.
---@type fun(t: Ticket)
function gaps.open(t)
  if state.gaps < room.settings.max_waiting then
    state.gaps, room.dirty = state.gaps + redis.call("ZADD", key, t.score, t.code), true
  end
end

--- Notes that a ticket is back in its place.
---@type fun(t: Ticket)
function gaps.close(t)
  if state.gaps > 0 then
    state.gaps = state.gaps - redis.call("ZREM", key, t.code)
  end
end

---@type fun(score: number): number
function gaps.before(score)
  if state.gaps == 0 or score >= state.tail and score > 0 then
    return state.gaps
  end
  return redis.call("ZCOUNT", key, "-inf", score)
end

--- Forgets the gaps before a score that has had its turn, and returns how many there were.
---@type fun(score: number): number
function gaps.pass(score)
  local passed = math.min(gaps.before(score), PIECE)
  if passed > 0 then
    state.gaps = state.gaps - passed
    redis.call("ZREMRANGEBYRANK", key, 0, passed - 1)
  end
  return passed
end

function gaps.clear()
  state.gaps = 0
  redis.call("UNLINK", key)
end

return gaps
