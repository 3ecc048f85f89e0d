-- The arithmetic of the sliding window and the sliding log, which differ in grain and storage.
--
-- Both keep entries of (time, running total), oldest first, so any sum is one subtraction and any
-- search a bisection, whatever the costs. Charges within one grain of time share an entry, which
-- bears the time of the last: a charge may count a little too long, and never too briefly.

---@class History: Counter
---@field entry fun(history: History, i: integer): number, number reads a stored entry
---@field size integer how many entries are stored
---@field first integer the oldest stored entry that still counts
---@field last integer the newest stored entry that stands; one at `newest` may follow or replace it
---@field floor number the part of the total that has expired or been refunded
---@field total number
---@field newest number
---@field rewritten string[]? the entries that follow `last` after a refund

local sliding = {
  HEAD = '<ddd', -- floor, born, expires
  ENTRY = '<dd',
}

-- One refund rewrites no more entries than this.
local MAX_REWRITTEN = 256
local HALF_MICROSECOND = 0.0005

--- The first stored entry from `low` whose time is above `time` and whose total reaches `total`, or size + 1.
--- It gallops before it bisects, as the answer is nearly always close.
---@type fun(history: History, low: integer, time: number, total: number): integer
local function search(history, low, time, total)
  local high, stride = history.size + 1, 1
  while low < high do
    local i = math.min(low + stride - 1, math.floor((low + high) / 2))
    local its_time, its_total = history:entry(i)
    if its_time > time and its_total >= total then
      high = i
    else
      low, stride = i + 1, stride * 2
    end
  end
  return low
end

--- Brings a history up to the present. `source` is whatever `entry` reads from.
---@type fun(rule: Rule, now: number, head: string|false, size: integer, entry: function, source: any): History
function sliding.load(rule, now, head, size, entry, source)
  local history = {
    rule = rule, used = 0, born = now, ends = now, changed = false, entry = entry, source = source,
    size = size, first = size + 1, last = size, floor = 0, total = 0, newest = 0,
  }
  if not head then
    return history
  end
  local floor, born, expires = struct.unpack(sliding.HEAD, head)
  local newest, total = entry(history, size)
  history.expires = expires
  if now >= expires or now >= newest + rule.window then
    return history
  end
  local first = search(history, 1, now - rule.window, 0)
  if first > 1 then
    floor = math.max(floor, (select(2, entry(history, first - 1))))
  end
  history.first, history.floor, history.total, history.newest = first, floor, total, newest
  history.used, history.born, history.ends = total - floor, born, newest + rule.window
  return history
end

---@type fun(history: History, rule: Rule, cost: number, now: number): number
function sliding.wait(history, rule, cost, now)
  local i = search(history, history.first, 0, history.total + cost - rule.capacity)
  return (i <= history.last and history:entry(i) or history.newest) + rule.window - now
end

---@type fun(history: History, rule: Rule, cost: number, now: number, grain: number)
function sliding.take(history, rule, cost, now, grain)
  if not history.pending then
    history.pending = true
    if history.first <= history.size and math.floor(now / grain) <= math.floor(history.newest / grain) then
      history.last = history.size - 1
    end
    history.newest = math.max(history.newest, now)
  end
  history.used, history.total, history.ends = history.used + cost, history.total + cost, history.newest + rule.window
end

--- Takes a refund off the charge's own entry, which lowers every total from there on. If that lies too far
--- back, it comes off the oldest entries, which are sure to expire no later than the charge itself.
---@type fun(history: History, rule: Rule, amount: number, charge: Charge, now: number)
function sliding.give(history, rule, amount, charge, now)
  if now >= charge.at + rule.window then
    return
  end
  local i, own = search(history, history.first, charge.at - HALF_MICROSECOND, 0), 0
  if i <= history.size and history.size - i < MAX_REWRITTEN then
    local before = i > history.first and select(2, history:entry(i - 1)) or history.floor
    own = math.min(amount, math.max(0, select(2, history:entry(i)) - before))
    history.last, history.rewritten = i - 1, {}
    for later = i, history.size do
      local time, total = history:entry(later)
      table.insert(history.rewritten, struct.pack(sliding.ENTRY, time, total - own))
    end
  end
  history.used, history.total, history.floor = history.used - amount, history.total - own, history.floor + amount - own
end

--- The head to store, and the entries to add after `last`.
---@type fun(history: History): string, string[]
function sliding.pack(history)
  return struct.pack(sliding.HEAD, history.floor, history.born, history.ends),
    history.pending and {struct.pack(sliding.ENTRY, history.newest, history.total)} or history.rewritten or {}
end

return sliding
