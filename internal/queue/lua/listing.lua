-- Walks one of the sets that hold tickets, a piece at a time. A cursor is the last member seen, with its score.
local room = require("room")
local tickets = require("tickets")

local listing = {}

local PIECE = 200

-- The rank of the first member after a cursor. Its own member may be gone, so a probe is put in its place.
---@type fun(key: string, call: table): number
local function rank_after(key, call)
  if not call.code then
    return 0
  end
  local probe = call.code .. "\0"
  redis.call("ZADD", key, call.score or 0, probe)
  local rank = redis.call(call.reverse and "ZREVRANK" or "ZRANK", key, probe)
  redis.call("ZREM", key, probe)
  -- Backwards, the member comes after its probe.
  return call.reverse and tonumber(redis.call("ZSCORE", key, call.code)) == (call.score or 0) and rank + 1 or rank
end

---@type fun(t: Ticket, call: table): boolean
local function matches(t, call)
  return (not call.state or t.state == call.state) and (not call.subject or t.subject == call.subject)
    and (not call.archived or t.archived)
end

--- The tickets of the next piece that pass the call's filter, and the cursor after them if the set may have more.
---@type fun(call: table): Ticket[], {code: string, score: number}?
function listing.piece(call)
  local key = room.keys[call.set]
  local from, codes, found = rank_after(key, call), {}, {}
  local scored = redis.call(call.reverse and "ZREVRANGE" or "ZRANGE", key, from, from + PIECE - 1, "WITHSCORES")
  for i = 1, #scored / 2 do
    codes[i] = scored[2 * i - 1]
  end
  tickets.prefetch(codes)
  for i, code in ipairs(codes) do
    local t = tickets.load(code)
    found[#found + 1] = t and matches(t, call) and t or nil
    if i == PIECE or #found == call.count then
      return found, { code = code, score = tonumber(scored[2 * i]) }
    end
  end
  return found
end

return listing
