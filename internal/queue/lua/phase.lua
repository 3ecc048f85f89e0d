-- Whether the room is letting anyone in and, if not, why.
local circuit = require("circuit")
local room = require("room")
local subjects = require("subjects")

local phase = {}
local now, settings, state = room.now, room.settings, room.state

--- Reads this far apart see a turn well before it lapses.
phase.MIN_POLL = math.min(1000, (settings.claim_within or math.huge) / 3)
--- Those who read their ticket within this time hear of a turn soon enough.
phase.PROMPT = 2000
-- The entrants of a draw read their tickets at this many a millisecond when it opens, and all within this time.
local HEARING_RATE = 2
phase.MAX_SPREAD = 30000

-- A draw begins afresh, with its own seed, and those who were already inside must join it too.
local function begin_draw()
  local keys = room.keys
  state.seed, state.void_before = settings.seed, math.floor(now)
  redis.call("UNLINK", keys.draw, keys.draw_marks, keys.accounts)
  if settings.lanes then -- none starts behind for the line that it had before
    state.lanes, state.virtual_time = {}, state.tail
  end
end

--- Sets `opens_at` and `closes_at`, on the room's clock, and whether the room is `early` or `closed`.
--- It is early until all lanes have opened, and has a `presale` once some have. `last_opening` is the latest that has passed.
function phase.update()
  local opens_at = settings.opens_at and settings.opens_at + room.ahead
  if state.opened and state.opened.setting == settings.opens_at then
    opens_at = state.opened.at -- a clock that steps back must not begin the draw again
  elseif opens_at and now >= opens_at then
    state.opened, room.dirty = { setting = settings.opens_at, at = opens_at }, true
  end
  phase.opens_at, phase.closes_at = opens_at, (settings.closes_at or math.huge) + room.ahead
  phase.closed = settings.closed or now >= phase.closes_at
  local first, last = opens_at, opens_at and opens_at <= now and opens_at
  for lane in pairs(settings.presale or {}) do
    local at = phase.opening(lane)
    first, last = math.min(first, at), at <= now and math.max(last or 0, at) or last
  end
  phase.gathers_at, phase.last_opening = first and first - (settings.prequeue or math.huge), last or 0
  -- Once a crowd has begun to gather, a postponement must not let it in.
  phase.early = opens_at ~= nil and now < opens_at and (state.gathering or now >= phase.gathers_at)
  phase.presale = phase.early and phase.last_opening > 0

  if phase.early ~= (state.gathering or false) then
    state.gathering, room.dirty = phase.early, true
    redis.call("UNLINK", room.keys.entrants)
    if phase.early then
      begin_draw()
    end
    room.announce()
  end
end

--- When a lane opens, or 0 in a room without an opening.
---@type fun(lane?: string): number
function phase.opening(lane)
  local own = settings.presale and settings.presale[lane or "default"]
  return own and own + room.ahead or phase.opens_at or 0
end

--- Whether a lane's newcomers go into the draw.
---@type fun(lane?: string): boolean
function phase.gathers(lane)
  return phase.early and now < phase.opening(lane)
end

--- Whether a waiting ticket has yet to get a position.
---@type fun(t: Ticket): boolean
function phase.is_early(t)
  return t.pooled or phase.early and not phase.presale
end

--- The time after the opening over which the entrants' reads are spread.
---@type fun(): number
function phase.spread()
  return math.min(phase.MAX_SPREAD, phase.MIN_POLL + state.waiting / HEARING_RATE)
end

---@type fun(t: Ticket): number
function phase.waiting_since(t)
  return math.max(t.joined, t.not_before or 0, t.replayed or 0, phase.opening(t.lane))
end

--- What stops all turns for a time that nobody can tell.
---@type fun(): string?
function phase.halted()
  return phase.closed and not settings.jobs and "closed"
    or state.stock == 0 and "sold_out"
    or phase.early and not phase.presale and "early"
    or settings.paused and "paused"
    or nil
end

--- How much longer the room, or one ticket, is held by the upstream or a quota, and why.
---@type fun(t?: Ticket): number, string?
function phase.held(t)
  local own = t and subjects.of(t)
  return circuit.held(own and circuit.held(own) > circuit.held(state) and own or state)
end

---@type fun(): boolean
function phase.gives_turns()
  return not phase.halted() and circuit.allows(state)
end

--- Why no wait can be told, if none can: for the room, or for one ticket.
---@type fun(t?: Ticket): string?
function phase.unknowable(t)
  local own = t and subjects.of(t)
  local halted = phase.halted()
  if t and t.away and halted ~= "closed" and halted ~= "sold_out" then
    halted = t.blocked and "blocked" or t.unproven and "challenge" or halted
  end
  return halted ~= "paused" and halted or t and t.pooled and "early" or halted or now > state.worker_until and "no_worker"
    or (state.breaker or own and own.breaker) and "upstream_down" or nil
end

--- Both of those, as a queue.halt, or nil if nothing is in the way.
---@type fun(t?: Ticket): table?
function phase.halt(t)
  local unknowable, held, reason = phase.unknowable(t), phase.held(t)
  return (unknowable or reason) and { unknowable = unknowable, held = held, reason = reason } or nil
end

return phase
