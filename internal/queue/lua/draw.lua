-- The random order of those who come before the opening. Each score is a keyed hash of the
-- ticket's id, below every other score, so the opening itself has no work to do.
local room = require("room")

local draw = {}

local HEX = string.rep("%02x", 16)
local KEEP = 7 * 24 * 3600 * 1000

--- The score of an early ticket, in [-1, 0).
---@type fun(id: string): number
function draw.score(id)
  local hash = redis.sha1hex(room.state.seed .. string.format(HEX, string.byte(id, 1, 16)))
  return tonumber(string.sub(hash, 1, 12), 16) / 2 ^ 48 - 1
end

--- Adds a score to those that are published after the opening.
---@type fun(score: number)
function draw.record(score)
  redis.call("APPEND", room.keys.draw, struct.pack(">d", score))
  redis.call("PEXPIRE", room.keys.draw, math.ceil(room.settings.opens_at - room.now + KEEP))
end

return draw
