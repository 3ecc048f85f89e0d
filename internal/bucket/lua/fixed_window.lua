-- The fixed window: one count, dropped when the window ends. A rate's window opens
-- with its first charge, and a quota's follows the calendar.

---@type Algorithm
local fixed = {}

local FORMAT = '<ddd' -- used, born, expires

function fixed.load(stored, rule, now)
  local used, born, expires
  if stored then
    used, born, expires = struct.unpack(FORMAT, stored)
    local ends = rule.closes and expires or born + rule.window
    if now < ends and now < expires then
      return {rule = rule, used = used, born = born, ends = ends, expires = expires, changed = false}
    end
  end
  return {rule = rule, used = 0, born = now, ends = rule.closes or now, expires = expires, changed = false}
end

function fixed.wait(counter, _, _, now)
  return counter.ends - now
end

function fixed.take(counter, rule, cost)
  counter.used = counter.used + cost
  if not rule.closes then
    counter.ends = counter.born + rule.window
  end
end

function fixed.give(counter, _, amount)
  counter.used = counter.used - amount
end

function fixed.save(counter, key, expiry)
  redis.call('SET', key, struct.pack(FORMAT, counter.used, counter.born, counter.ends), 'PXAT', expiry)
end

return fixed
