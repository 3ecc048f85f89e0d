-- Puts newer settings in force, if the caller has brought any.
local leaky = require("leaky")
local room = require("room")
local stock = require("stock")
local subjects = require("subjects")

local now, new, state = room.now, room.settings, room.state

-- A reset forgets everything but the pace, which the upstream still feels, and the workers.
local function reset()
  redis.call("UNLINK", unpack(KEYS))
  local fresh = room.new_state()
  for _, kept in ipairs({ "turns", "sends", "next_tick", "worker_until", "served", "stamp" }) do
    fresh[kept] = state[kept]
  end
  for field in pairs(state) do
    state[field] = nil
  end
  for field, value in pairs(fresh) do
    state[field] = value
  end
end

---@type fun(a: table, b: table): boolean
local function same(a, b)
  return a.rate == b.rate and a.burst == b.burst and a.max_active == b.max_active and a.overrides == b.overrides
end

return function()
  local old = room.old_settings
  if not old then
    return
  end
  -- The time until now has passed at the old rate.
  for _, bucket in ipairs({ state.turns, state.sends }) do
    bucket.level, bucket.at = leaky.drain(bucket.level, bucket.at, now, old.rate or 0, -math.huge), now
  end
  if old.epoch and new.epoch > old.epoch then
    reset()
    old = {}
  end
  if old.paused and not new.paused then
    state.resumed = now
  end
  if new.stock ~= old.stock then
    stock.set(new.stock)
  end
  if new.blocked ~= old.blocked or old.challenge and not new.challenge then
    state.sweep = "0"
  end
  if new.spend ~= old.spend then
    state.quota, state.spend_changed = nil, now
    state.hold = state.hold and state.hold.reason ~= "quota" and state.hold or nil
  end
  if new.spend ~= old.spend or not same(new.per_subject or {}, old.per_subject or {}) then
    subjects.review_all()
  end
  redis.call("SET", room.keys.settings, ARGV[3])
  state.quiet_until = nil
  room.note_activity()
  room.announce()
  room.wake(now)
end
