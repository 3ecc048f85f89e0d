-- The random order of those who come before the opening. Each score is a keyed hash of the
-- ticket's id, below every other score, so the opening itself has no work to do.
local room = require("room")

local draw = {}

local KEEP = 7 * 24 * 3600 * 1000

--- The score of an early ticket, in [-1, 0).
---@type fun(id: string): number
function draw.score(id)
  local hash = redis.sha1hex(room.state.seed .. string.format("%08x%08x%08x%08x", struct.unpack(">I4I4I4I4", id)))
  return tonumber(string.sub(hash, 1, 12), 16) / 2 ^ 48 - 1
end

--- Adds scores to those that are published after the opening.
---@type fun(scores: number[])
function draw.record(scores)
  redis.call("APPEND", room.keys.draw, struct.pack(">" .. string.rep("d", #scores), unpack(scores)))
  redis.call("PEXPIRE", room.keys.draw, math.ceil(room.settings.opens_at - room.now + KEEP))
end

--- Draws and records the scores of these ids.
---@type fun(ids: string[]): number[]
function draw.enter(ids)
  local scores = {}
  for i, id in ipairs(ids) do
    scores[i] = draw.score(id)
  end
  draw.record(scores)
  return scores
end

return draw
