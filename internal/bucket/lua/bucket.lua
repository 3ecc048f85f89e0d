-- The token bucket and the leaky bucket. They are one meter: the tokens left are the room above the level.
local leaky = require("leaky")

---@type Algorithm
local bucket = {}

local FORMAT = '<dddd' -- level, its time, born, expires
local call, pack, unpack = redis.call, struct.pack, struct.unpack

function bucket.load(stored, rule, now)
  local level, at, born, expires
  if stored then
    level, at, born, expires = unpack(FORMAT, stored)
    level = leaky.drain(level, at, now, rule.rate, 0)
    if level > 0 and now < expires then
      at = at > now and at or now -- if the clock steps back, the same time must not drain twice
      local ends = at + level / rule.rate
      return {rule = rule, used = level, at = at, born = born, ends = ends, expires = expires, changed = false}
    end
  end
  return {rule = rule, used = 0, at = now, born = now, ends = now, expires = expires, changed = false}
end

function bucket.wait(counter, rule, cost, now)
  local wait = leaky.wait(counter.used, cost, rule.capacity, rule.rate)
  return wait > 0 and wait + (counter.at - now) or 0
end

function bucket.take(counter, rule, cost)
  local level = counter.used + cost
  counter.used, counter.ends = level, counter.at + level / rule.rate
end

-- What has drained since the charge has come back already.
function bucket.give(counter, rule, amount, charge, now)
  bucket.take(counter, rule, -math.min(amount, leaky.drain(charge.used, charge.at, now, rule.rate, 0)))
end

function bucket.save(counter, key, expiry)
  call('SET', key, pack(FORMAT, counter.used, counter.at, counter.born, counter.ends), 'PXAT', expiry)
end

return bucket
