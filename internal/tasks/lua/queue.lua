-- One asynq queue, as asynq lays it out. ARGV[1] is the prefix of its keys.
-- Each function takes many tasks, since a command's fixed cost is most of what it costs.
local prefix = ARGV[1]
local queue = { pending = KEYS[1], active = KEYS[2], lease = KEYS[3], retry = KEYS[4], scheduled = KEYS[5] }

---@type fun(id: string): string
function queue.task(id)
  return prefix .. "t:" .. id
end

--- Redis's time, in seconds.
---@type fun(): number
function queue.now()
  local time = redis.call("TIME")
  return time[1] + time[2] / 1e6
end

--- Runs a command on a key and a list of arguments, unless that is empty.
---@type fun(command: string, key: string, arguments: string[])
function queue.call(command, key, arguments)
  if #arguments > 0 then
    redis.call(command, key, unpack(arguments))
  end
end

--- Adds tasks to a sorted set, all with one score.
---@type fun(set: string, score: number|string, ids: string[])
function queue.add_to(set, score, ids)
  local arguments, text = {}, tostring(score)
  for i, id in ipairs(ids) do
    arguments[2 * i - 1], arguments[2 * i] = text, id
  end
  queue.call("ZADD", set, arguments)
end

--- Stores the tasks that ARGV has from an index on, as pairs of id and message, unless they exist.
--- Returns the ids of those that did not.
---@type fun(state: string, first: number): string[]
function queue.create(state, first)
  local created = {}
  for i = first, #ARGV, 2 do
    local task = queue.task(ARGV[i])
    if redis.call("EXISTS", task) == 0 then
      redis.call("HSET", task, "msg", ARGV[i + 1], "state", state)
      created[#created + 1] = ARGV[i]
    end
  end
  return created
end

--- Takes tasks out of the list or set of their state. Returns the ids of those that exist, once each, and of the others.
---@type fun(ids: string[]): string[], string[]
function queue.detach(ids)
  local found, missing, seen, by_state = {}, {}, {}, {}
  for _, id in ipairs(ids) do
    local state = not seen[id] and redis.call("HGET", queue.task(id), "state")
    if state then
      local same = by_state[state] or {}
      found[#found + 1], same[#same + 1], by_state[state] = id, id, same
    elseif not seen[id] then
      missing[#missing + 1] = id
    end
    seen[id] = true
  end
  for state, same in pairs(by_state) do
    if state == "active" or state == "pending" then
      for _, id in ipairs(same) do
        redis.call("LREM", queue[state], "-1", id) -- from the end that has the oldest
      end
    else
      queue.call("ZREM", prefix .. state, same)
    end
  end
  queue.call("ZREM", queue.lease, by_state.active or {})
  return found, missing
end

--- Makes tasks pending, from any state: this is how one is taken back from a dead worker.
--- Returns the ids that have no task.
---@type fun(ids: string[]): string[]
function queue.release(ids)
  local found, missing = queue.detach(ids)
  for _, id in ipairs(found) do
    redis.call("HSET", queue.task(id), "state", "pending")
  end
  queue.call("LPUSH", queue.pending, found)
  return missing
end

return queue
