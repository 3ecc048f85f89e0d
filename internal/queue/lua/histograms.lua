-- Counts durations by size, with one command for each bucket that a batch touches.
local room = require("room")

local histograms = {}
local key, pending = room.keys.histograms, nil

local BOUNDS = {
  5, 10, 25, 50, 100, 250, 500, 1e3, 2.5e3, 5e3, 10e3, 30e3, 60e3, 120e3, 300e3, 600e3, 1800e3, 3600e3, 6 * 3600e3, 24 * 3600e3,
}

---@type fun(name: "wait"|"latency", ms: number)
function histograms.observe(name, ms)
  local bucket = 1
  while ms > (BOUNDS[bucket] or ms) do
    bucket = bucket + 1
  end
  pending = pending or {}
  pending[name .. bucket] = (pending[name .. bucket] or 0) + 1
  if ms > 0 then
    pending[name] = (pending[name] or 0) + ms
  end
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
  for field, amount in pairs(pending or {}) do
    redis.call("HINCRBYFLOAT", key, field, amount)
  end
end

return histograms
