#!lua
-- Corrects earlier charges: gives back a refund, or adds what a quota allowed during an outage.
-- A marker makes the second run change nothing.
--
-- KEYS: the marker, then one counter for each correction.
-- ARGV: in MessagePack, the attempt's id, the marker's lifetime, the channel that hears of freed
--   counters, the rules and the corrections; then a test's time or nothing.
-- Reply, in MessagePack: the time, then {1} if this attempt did it, {0} if another did,
--   or {} if it must be sent again.
local counters = require("counters")

local attempt, lifetime, channel, rules, corrections = cmsgpack.unpack(ARGV[1])
local now = counters.now(ARGV[2])
if not counters.prepare(rules, now) then
  return cmsgpack.pack(now, {})
end
local earlier = redis.call('SET', KEYS[1], attempt, 'NX', 'GET', 'PX', lifetime)
if earlier then
  return cmsgpack.pack(now, {earlier == attempt and 1 or 0})
end

local stored, open = redis.call('MGET', unpack(KEYS)), {}
for i, correction in ipairs(corrections) do
  local k, rule = i + 1, rules[i]
  local counter = rule.algorithm.load(stored[k], rule, now, KEYS[k])
  open[k] = counter
  if correction.amount > 0 then
    if correction.at >= rule.opens then
      rule.algorithm.take(counter, rule, correction.amount, now)
      counter.changed = true
    end
  elseif counter.used > 0 and counter.born <= correction.at then -- a younger counter never held the charge
    rule.algorithm.give(counter, rule, math.min(-correction.amount, counter.used), correction, now)
    counter.changed, counter.refunded = true, true
  end
end
counters.save(KEYS, open, channel)
return cmsgpack.pack(now, {1})
