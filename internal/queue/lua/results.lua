-- Jobs' results, and the space that they share with stored requests. A result is never dropped early:
-- when they take too much, the room holds its line until enough of them have been forgotten.
local circuit = require("circuit")
local memory = require("memory")
local room = require("room")
local sets = require("sets")

local results = {}
local keys, now, settings, state = room.keys, room.now, room.settings, room.state

-- Redis is asked about its memory whenever results have grown by so much.
local MEMORY_CHECK_EVERY = 64 * 1024
-- Results may take Redis this far past maxmemory, so that a full one can still drain.
local OVERDRAFT = 1.25

-- The release before this count stored and deleted results without it.
---@type fun(): number
local function total()
  return math.max(0, math.min(state.results or 0, state.bytes))
end

---@type fun(): number
local function average()
  return total() / math.max(1, redis.call("HLEN", keys.results))
end

-- How long until so many bytes of results, if they are all of one size, have been forgotten.
---@type fun(bytes: number): number
local function time_to_forget(bytes)
  local rank = math.ceil(math.min(1, bytes / math.max(1, total())) * sets.read("ZCARD", keys.finals)) - 1
  local due = sets.read("ZRANGE", keys.finals, rank, rank, "WITHSCORES")[2]
  return due and math.max(tonumber(due), state.keep_until or 0) - now or settings.keep
end

---@type fun(ask_redis: boolean): number
local function excess(ask_redis)
  return math.max(total() - (settings.max_bytes or math.huge), ask_redis and memory.past(OVERDRAFT) or 0)
end

--- Stores the result of a job that has just ended, in place of a request of so many bytes.
---@type fun(t: Ticket, result: string, request: number)
function results.keep(t, result, request)
  redis.call("HSET", keys.results, t.code, result)
  local before = total()
  t.bytes, state.bytes, state.results = #result, state.bytes + #result, before + #result
  local over = excess(#result > request and before % MEMORY_CHECK_EVERY + #result >= MEMORY_CHECK_EVERY)
  if over > 0 and circuit.hold(state, time_to_forget(over), "storage") then
    room.announce()
  end
end

--- Ends that hold early if space has come from elsewhere, as from a higher max_bytes or another room.
function results.review()
  if select(2, circuit.held(state)) == "storage" and excess(true) <= 0 then
    state.hold = nil
    room.announce()
  end
end

---@type fun(t: Ticket)
function results.forget(t)
  redis.call("HDEL", keys.results, t.code)
  state.results, state.bytes, room.dirty = math.max(0, total() - t.bytes), state.bytes - t.bytes, true
  t.bytes = nil
end

--- How long until so many bytes are free: as jobs run and leave less than they took, or as results are forgotten.
---@type fun(bytes: number): number
function results.time_to_free(bytes)
  local freed_by_job = (state.bytes - total()) / math.max(1, state.jobs) - average()
  local jobs = freed_by_job > 0 and math.ceil(bytes / freed_by_job) or math.huge
  local by_running = jobs <= state.jobs and circuit.held(state) + jobs / settings.rate or math.huge
  return math.max(1 / settings.rate, math.min(by_running, time_to_forget(bytes)))
end

return results
