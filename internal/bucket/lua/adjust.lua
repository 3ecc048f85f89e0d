#!lua
-- Corrects earlier charges: gives back a refund, or adds what a call cost beyond its estimate,
-- or what a quota allowed during an outage.
-- A marker makes the second run change nothing.
--
-- KEYS: the marker, the clock, then one counter for each correction.
-- ARGV: in MessagePack, the attempt's id, the marker's lifetime, the counters' time at which the corrections
--   lapse or 0, the channel that hears of freed counters, the rules and the corrections;
--   then a test's time or nothing.
-- Reply, in MessagePack: the wall time and the counters' time, then {1} if this attempt did it, {0} if another did,
--   {-1} if they have lapsed, or {} if it must be sent again.
local counters = require("counters")
local monotonic = require("monotonic")

local attempt, lifetime, lapses, channel, rules, corrections = cmsgpack.unpack(ARGV[1])
local stored = redis.call('MGET', unpack(KEYS))
local time = monotonic.read(KEYS[2], stored[2], ARGV[2])
local now = time.now
if lapses > 0 and now >= lapses then
  return cmsgpack.pack(time.wall, now, {-1})
end
if not counters.prepare(rules, time) then
  return cmsgpack.pack(time.wall, now, {})
end
local earlier = redis.call('SET', KEYS[1], attempt, 'NX', 'GET', 'PX', lifetime)
if earlier then
  return cmsgpack.pack(time.wall, now, {earlier == attempt and 1 or 0})
end

local open = {}
for i, correction in ipairs(corrections) do
  local k, rule = i + 2, rules[i]
  local counter = rule.algorithm.load(stored[k], rule, now, KEYS[k])
  open[k] = counter
  if correction.amount > 0 then
    if correction.at >= (rule.opens or 0) then
      rule.algorithm.take(counter, rule, correction.amount, now)
      counter.changed = true
    end
  elseif counter.used > 0 and counter.born <= correction.at then -- a younger counter never held the charge
    rule.algorithm.give(counter, rule, math.min(-correction.amount, counter.used), correction, now)
    counter.changed, counter.refunded = true, true
  end
end
counters.save(KEYS, open, channel, time)
return cmsgpack.pack(time.wall, now, {1})
