-- Counts durations by size, with one command for each bucket that a batch touches.
local room = require("room")

local histograms = {}
local key, pending = room.keys.histograms, {}

local BOUNDS = {
  5, 10, 25, 50, 100, 250, 500, 1e3, 2.5e3, 5e3, 10e3, 30e3, 60e3, 120e3, 300e3, 600e3, 1800e3, 3600e3, 6 * 3600e3, 24 * 3600e3,
}

---@type fun(name: "wait"|"latency", ms: number)
function histograms.observe(name, ms)
  local bucket = 1
  while ms > (BOUNDS[bucket] or ms) do
    bucket = bucket + 1
  end
  local sums = pending[name] or { [""] = 0 } -- by what follows the name in a field
  pending[name], sums[bucket], sums[""] = sums, (sums[bucket] or 0) + 1, sums[""] + ms
end

--- As a queue.Histogram.
---@type fun(name: string): table
function histograms.read(name)
  local fields = { name }
  for bucket = 1, #BOUNDS + 1 do
    fields[bucket + 1] = name .. bucket
  end
  local counts = redis.call("HMGET", key, unpack(fields))
  for i = 1, #fields do
    counts[i] = tonumber(counts[i]) or 0
  end
  return { sum = table.remove(counts, 1), counts = counts, bounds = BOUNDS }
end

function histograms.flush()
  for name, sums in pairs(pending) do
    for suffix, amount in pairs(sums) do
      if amount > 0 then
        redis.call("HINCRBYFLOAT", key, name .. suffix, amount)
      end
    end
  end
end

return histograms
