#!lua flags=allow-oom
-- Makes a batch of pending tasks active, under a lease, as asynq's dequeue does for one. First it
-- releases the tasks whose retry is due and, if the caller allows, those whose lease has run out.
-- Reply: the milliseconds until there is more to do (-1 for never), the number of tasks that were
-- recovered, and then each task's id, size and message. A message over ARGV[5] bytes is left for the caller to read.
local queue = require("queue")

local lease, recover = tonumber(ARGV[2]), ARGV[3] == "1"
-- asynq dates a retry by the clock of the worker, and not of Redis.
local now, worker_now = queue.now(), tonumber(ARGV[4])

local large = tonumber(ARGV[5])

local MAX_TASKS, MAX_BYTES = 128, 2 * 1024 * 1024

-- Releases a batch of what is due in a set. Returns how many that was, and the seconds until the next is due.
---@type fun(set: string, time: number): number, number
local function release_due(set, time)
  local due = redis.call("ZRANGE", set, "-inf", time, "BYSCORE", "LIMIT", 0, MAX_TASKS)
  queue.call("ZREM", set, due)
  queue.release(due)
  return #due, math.max(0, (redis.call("ZRANGE", set, 0, 0, "WITHSCORES")[2] or math.huge) - time)
end

local _, sleep = release_due(queue.retry, worker_now)
local recovered, next_lapse = 0, lease / 4
if recover then
  recovered, next_lapse = release_due(queue.lease, now)
end

local reply, active, taken, bytes = { 0, recovered }, {}, 0, 0
local oldest = redis.call("LRANGE", queue.pending, -MAX_TASKS, -1)
while taken < #oldest and bytes < MAX_BYTES do
  local id = oldest[#oldest - taken]
  local task = queue.task(id)
  local size = redis.call("HSTRLEN", task, "msg")
  if size > 0 then
    redis.call("HSET", task, "state", "active")
    reply[#reply + 1], reply[#reply + 2], reply[#reply + 3] = id, size, size > large and "" or redis.call("HGET", task, "msg")
    active[#active + 1] = id
  end
  taken, bytes = taken + 1, bytes + size
end
if taken > 0 then
  redis.call("LTRIM", queue.pending, 0, -taken - 1)
  queue.call("LPUSH", queue.active, active)
  queue.add_to(queue.lease, now + lease, active)
end
if taken < MAX_TASKS and bytes < MAX_BYTES then
  sleep = math.min(sleep, next_lapse, #active > 0 and lease or math.huge)
  reply[1] = sleep < math.huge and math.ceil(sleep * 1000) or -1
end
return reply
