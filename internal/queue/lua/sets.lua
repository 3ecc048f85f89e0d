-- Sorted sets whose writes are buffered: only a member's last change is written, with one command for all.
-- A script that has written to a set must read it through here too.
local sets = {}
local pending = {}

--- Gives a member a score or, with false, removes it.
---@type fun(key: string, member: string, score: number|false)
function sets.write(key, member, score)
  local changes = pending[key]
  if not changes then
    changes = {}
    pending[key] = changes
  end
  changes[member] = score
end

---@type fun(key: string)
local function flush(key)
  -- Most scores of a batch are equal, and Redis would format each.
  local adds, added, removes, texts = {}, 0, {}, {}
  for member, score in pairs(pending[key]) do
    if score then
      texts[score] = texts[score] or string.format("%.17g", score)
      adds[added + 1], adds[added + 2], added = texts[score], member, added + 2
    else
      removes[#removes + 1] = member
    end
  end
  if added > 0 then
    redis.call("ZADD", key, unpack(adds))
  end
  if #removes > 0 then
    redis.call("ZREM", key, unpack(removes))
  end
  pending[key] = nil
end

--- Runs a command on a set, after its pending writes.
---@type fun(command: string, key: string, ...): any
function sets.read(command, key, ...)
  if pending[key] then
    flush(key)
  end
  return redis.call(command, key, ...)
end

--- The lowest score of a set.
---@type fun(key: string): number
function sets.earliest(key)
  return tonumber(sets.read("ZRANGE", key, "0", "0", "WITHSCORES")[2]) or math.huge
end

function sets.flush()
  for key in pairs(pending) do
    flush(key)
  end
end

return sets
