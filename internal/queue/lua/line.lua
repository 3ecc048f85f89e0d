-- The order of those who are present.
--
-- A score is a virtual finish time, as in fair queueing: each flow advances by cost / weight from
-- its last score or the room's virtual time, whichever is later. One flow gives arrival order.
local room = require("room")

local line = {}
local key, settings, state = room.keys.line, room.settings, room.state

--- A position up to this is always read from Redis. Further back a front end may work it out.
line.EXACT = 1000

-- Keeps flows that start at the same virtual time in arrival order.
local TIE_BREAK = 2 ^ -24
local LAST_DRAWN = -2 ^ -48

-- Additions are written together, unless a position has to be asked for first.
local size, additions, added = nil, {}, 0

function line.flush()
  if added > 0 then
    redis.call("ZADD", key, unpack(additions))
    additions, added = {}, 0
  end
end

---@type fun(): number
function line.size()
  size = size or redis.call("ZCARD", key)
  return size
end

-- The score of a lane's latecomer among those left of a draw that had only the default lane, if it falls among them.
---@type fun(last?: number, step: number): number?
local function among_drawn(last, step)
  line.flush()
  local left = redis.call("ZCOUNT", key, "-inf", LAST_DRAWN)
  if left == 0 or (last or -1) >= 0 then
    return nil
  end
  local head = line.score_at(1)
  local score = math.max(last or head, head) - step * settings.lanes.default * head / left
  return score < LAST_DRAWN and score or nil
end

--- The score that a newcomer would get. Under `per_subject`, that is for a job which comes from its backlog.
---@type fun(t: Ticket): number
function line.score(t)
  local cost, weight = t.cost or 1, 1
  local last
  if settings.lanes then
    local lane = t.lane or "default"
    last, weight = state.lanes[lane], settings.lanes[lane] or 1
    local drawn = t.lane and state.seed and not state.pooled and not t.pooled and among_drawn(last, cost / weight)
    if drawn then
      return drawn
    end
  elseif settings.fair then
    last = tonumber(redis.call("ZSCORE", room.keys.subjects, t.subject or ""))
  elseif not settings.per_subject then
    return state.tail + cost
  end
  if not last or last <= state.virtual_time then
    state.ties = state.ties + 1
    last = state.virtual_time + state.ties * TIE_BREAK
  end
  return last + cost / weight
end

--- Makes a newcomer's score the last of its flow.
---@type fun(t: Ticket)
function line.commit(t)
  if t.score < state.tail then
    state.overtakes = (state.overtakes or 0) + 1
  else
    state.tail = t.score
  end
  if settings.lanes then
    state.lanes[t.lane or "default"] = t.score
  elseif settings.fair then
    redis.call("ZADD", room.keys.subjects, t.score, t.subject or "")
  end
end

--- Moves virtual time on to a score that has had its turn.
---@type fun(score: number)
function line.advance(score)
  if score > state.virtual_time then
    state.virtual_time, state.ties = score, 0
  end
end

--- Where a waiting ticket stands or, if it is new or away, would stand.
---@type fun(t: Ticket): number
function line.position(t)
  if t.score > state.tail then
    return line.size() + 1
  end
  line.flush()
  if t.away or not t.state then
    return redis.call("ZCOUNT", key, "-inf", t.score) + 1
  end
  return redis.call("ZRANK", key, t.code) + 1
end

---@type fun(t: Ticket)
function line.put(t)
  size, added = line.size() + 1, added + 2
  additions[added - 1], additions[added] = t.score, t.code
end

---@type fun(t: Ticket)
function line.remove(t)
  line.flush()
  size = line.size() - redis.call("ZREM", key, t.code)
end

--- The codes of up to `count` tickets, from a rank on.
---@type fun(rank: number, count: number): string[]
function line.slice(rank, count)
  line.flush()
  return redis.call("ZRANGE", key, rank, rank + count - 1)
end

--- A score that puts a ticket before all who are in the line.
---@type fun(t: Ticket): number
function line.before_head(t)
  local head = math.min(t.score, line.size() > 0 and line.score_at(1) or math.huge)
  return head - TIE_BREAK * math.max(1, math.abs(head) * TIE_BREAK)
end

--- The score at a position.
---@type fun(position: number): number
function line.score_at(position)
  line.flush()
  return tonumber(redis.call("ZRANGE", key, position - 1, position - 1, "WITHSCORES")[2])
end

return line
