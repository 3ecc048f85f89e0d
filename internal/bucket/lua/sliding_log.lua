-- The sliding log: an entry for each instant at which there was a charge, in a list that
-- begins with the head. Only the entries that a search touches are read.
local sliding = require("sliding")

---@type Algorithm
local log = {wait = sliding.wait, give = sliding.give, work = 0}

-- A rule that allows more calls than this shares entries, so that no list grows longer.
local MAX_ENTRIES = 100000
local MICROSECOND = 0.001
-- The first read takes this many entries: all of a short log, and the ones about to expire of a long one.
local FIRST_READ = 12

---@type fun(history: History, i: integer): number, number
local function entry(history, i)
  local read = history.source
  if not read[i + 1] then
    -- Redis walks from the end that the index's sign names.
    read[i + 1] = redis.call('LINDEX', read.key, i * 2 > history.size and i - history.size - 1 or i)
    log.work = log.work + 2
  end
  return struct.unpack(sliding.ENTRY, read[i + 1])
end

function log.load(_, rule, now, key)
  local read = redis.call('LRANGE', key, '0', FIRST_READ)
  local size = #read > FIRST_READ and redis.call('LLEN', key) - 1 or math.max(0, #read - 1)
  read.key, log.work = key, log.work + 2
  return sliding.load(rule, now, read[1], size, entry, read)
end

function log.take(history, rule, cost, now)
  sliding.take(history, rule, cost, now, rule.capacity > MAX_ENTRIES and rule.window / MAX_ENTRIES or MICROSECOND)
end

function log.save(history, key, expiry)
  local head, added = sliding.pack(history)
  if history.size == 0 then
    redis.call('RPUSH', key, head, unpack(added))
  else
    if history.first > 1 or history.last < history.size then
      redis.call('LTRIM', key, history.first - 1, history.last) -- keeps one place for the head
    end
    redis.call('LSET', key, '0', head)
    if added[1] then
      redis.call('RPUSH', key, unpack(added))
    end
  end
  redis.call('PEXPIREAT', key, expiry)
end

return log
