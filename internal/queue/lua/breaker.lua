-- The circuit breaker of a room's upstream. Closed, it lets jobs go. Open, it lets none go.
-- Half-open, it lets one go at a time, and the first success closes it.
local room = require("room")

local breaker = {}
local now, state = room.now, room.state

local TRIP_AFTER, FIRST_PAUSE, LONGEST_PAUSE = 5, 2000, 10000

---@type fun(): "closed"|"open"|"half_open"
function breaker.state()
  if not state.breaker then
    return "closed"
  end
  return now < state.breaker.open_until and "open" or "half_open"
end

--- Whether a job may have a turn.
---@type fun(): boolean
function breaker.allows()
  return not state.breaker or now >= state.breaker.open_until and not state.breaker.probe
end

--- Notes that a job has its turn; it is the probe if the breaker is not closed.
---@type fun(t: Ticket)
function breaker.entered(t)
  if state.breaker then
    state.breaker.probe = t.code
  end
end

---@type fun(t: Ticket): boolean
function breaker.is_probe(t)
  return state.breaker ~= nil and state.breaker.probe == t.code
end

--- Notes that a job has given up its slot, however that came about.
---@type fun(t: Ticket)
function breaker.left(t)
  if breaker.is_probe(t) then
    state.breaker.probe = nil
  end
end

---@type fun(t: Ticket)
function breaker.succeeded(t)
  state.streak, state.last_failed = nil, nil
  if breaker.is_probe(t) then
    state.breaker = nil
    room.announce()
    room.wake(now)
  end
end

--- Counts a failure. One job that fails again and again says nothing of the upstream,
--- unless it cannot even connect.
---@type fun(t: Ticket, unreachable?: boolean)
function breaker.failed(t, unreachable)
  if breaker.is_probe(t) then
    local pause = math.min(state.breaker.pause * 2, LONGEST_PAUSE)
    state.breaker = { pause = pause, open_until = now + pause }
  elseif not state.breaker and (unreachable or state.last_failed ~= t.code) then
    state.streak, state.last_failed = (state.streak or 0) + 1, t.code
    if state.streak >= TRIP_AFTER then
      state.breaker, state.streak = { pause = FIRST_PAUSE, open_until = now + FIRST_PAUSE }, nil
      room.count("trips")
      room.announce()
    end
  end
end

return breaker
