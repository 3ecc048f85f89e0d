-- What the operator can find after a ticket's `keep`: a job that failed or expired, with its request and the
-- upstream's last answer, and how a visitor's ticket ended. These take only space that nothing else needs.
local memory = require("memory")
local room = require("room")

local kept = {}
local keys, now, settings, state = room.keys, room.now, room.settings, room.state

local VISITORS_FOR, MAX_VISITORS = 24 * 3600 * 1000, 500000
-- About what Redis needs for a ticket, beyond its request.
local OVERHEAD = 300
-- They give way once Redis has used this share of maxmemory, which is looked at so often.
local FULL, MEMORY_CHECK_EVERY = 0.95, 1000
-- The least that a time can rise by.
local TIE_BREAK = 2 ^ -10

--- How long after its end a ticket is kept.
---@type fun(): number
function kept.retention()
  return settings.jobs and (settings.keep_failed or 0) or settings.retired and 0 or VISITORS_FOR
end

---@type fun(t: Ticket): number
function kept.size(t)
  return t.kept + OVERHEAD
end

--- How many requests the room has stored, for live jobs and for kept ones.
---@type fun(): number
function kept.requests()
  return state.jobs + (settings.jobs and state.kept and state.kept.count or 0)
end

--- Keeps a final ticket, and so many bytes of its request.
---@type fun(t: Ticket, bytes: number)
function kept.add(t, bytes)
  local all = state.kept or { count = 0, bytes = 0, last = 0 }
  t.kept, state.kept, room.dirty = bytes, all, true
  all.count, all.bytes, all.last = all.count + 1, all.bytes + kept.size(t), math.max(t.due, all.last + TIE_BREAK)
  redis.call("ZADD", keys.kept, all.last, t.code)
  room.wake(t.due + kept.retention())
end

---@type fun(t: Ticket)
function kept.remove(t)
  local all = state.kept
  all.count, all.bytes, t.kept = all.count - 1, all.bytes - kept.size(t), nil
  state.kept, room.dirty = all.count > 0 and all or nil, true
  redis.call("ZREM", keys.kept, t.code)
end

--- How many bytes have to give way for the room's own bounds.
---@type fun(): number
function kept.excess()
  if not state.kept then
    return 0
  elseif not settings.jobs then
    return (state.kept.count - MAX_VISITORS) * OVERHEAD
  end
  return state.bytes + state.kept.bytes - settings.max_bytes
end

--- The same for Redis's memory.
---@type fun(): number
function kept.excess_in_redis()
  if now < (state.kept.checked or 0) + MEMORY_CHECK_EVERY then
    return 0
  end
  local excess = memory.past(FULL)
  state.kept.checked = excess <= 0 and now or nil
  return excess
end

--- Stores an answer in place of a live job's last one.
---@type fun(t: Ticket, answer: string)
function kept.set_answer(t, answer)
  local growth = #answer - (t.answer or 0)
  redis.call("HSET", keys.last_answers, t.code, answer)
  t.answer, t.bytes, state.bytes = #answer, t.bytes + growth, state.bytes + growth
end

--- Deletes a job's last answer and, unless the worker that has it in hand will, its request.
---@type fun(t: Ticket, in_hand?: boolean)
function kept.discard(t, in_hand)
  if t.answer then
    t.answer = nil
    redis.call("HDEL", keys.last_answers, t.code)
  end
  if t.task and not in_hand then
    room.discards[#room.discards + 1] = { id = t.id, task = t.task }
  end
end

return kept
