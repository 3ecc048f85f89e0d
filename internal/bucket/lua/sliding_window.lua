-- The sliding window: a count for each tenth of the window, all in one short string.
local sliding = require("sliding")

---@type Algorithm
local window = {wait = sliding.wait, give = sliding.give}

local PARTS = 10
local HEAD_BYTES, ENTRY_BYTES = 24, 16

---@type fun(i: integer): integer
local function offset(i)
  return HEAD_BYTES + (i - 1) * ENTRY_BYTES + 1
end

---@type fun(history: History, i: integer): number, number
local function entry(history, i)
  return struct.unpack(sliding.ENTRY, history.source, offset(i))
end

function window.load(stored, rule, now)
  return sliding.load(rule, now, stored, stored and (#stored - HEAD_BYTES) / ENTRY_BYTES or 0, entry, stored or '')
end

function window.take(history, rule, cost, now)
  sliding.take(history, rule, cost, now, rule.window / PARTS)
end

function window.save(history, key, expiry)
  local head, added = sliding.pack(history)
  local kept = string.sub(history.source, offset(history.first), offset(history.last + 1) - 1)
  redis.call('SET', key, head .. kept .. table.concat(added), 'PXAT', expiry)
end

return window
