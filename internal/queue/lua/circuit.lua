-- What an upstream's answers say about sending it more: a hold that it has asked for, and a circuit
-- breaker. A closed breaker lets jobs go, and an open one lets none go. Half-open, it lets one go at
-- a time, and the first success closes it.
--
-- The room's state is one circuit, and subjects.lua keeps one for each subject.
local room = require("room")
local tickets = require("tickets")

local circuit = {}
local now = room.now

local TRIP_AFTER, FIRST_PAUSE, MAX_PAUSE = 5, 2000, 10000

--- How many jobs are compared to find the one that has failed least.
circuit.CANDIDATES = 200

---@type fun(c: Circuit): "closed"|"open"|"half_open"
function circuit.breaker(c)
  if not c.breaker then
    return "closed"
  end
  return now < c.breaker.open_until and "open" or "half_open"
end

--- How much longer the circuit is held, and why.
---@type fun(c: Circuit): number, string?
function circuit.held(c)
  if c.hold and c.hold.ends > now then
    return c.hold.ends - now, c.hold.reason
  end
  return 0
end

--- Returns whether the hold is longer than it was. A hold for a quota names the job that does not fit.
---@type fun(c: Circuit, pause: number, reason: string, t?: Ticket): boolean
function circuit.hold(c, pause, reason, t)
  local longer = pause > circuit.held(c)
  if longer then
    c.hold = { ends = now + pause, reason = reason, since = now, job = t and t.code, needs = t and (t.spend or t.cost or 1) }
  end
  return longer
end

--- When the circuit is neither held nor open any more.
---@type fun(c: Circuit): number
function circuit.blocked_until(c)
  return math.max(c.hold and c.hold.ends or 0, c.breaker and c.breaker.open_until or 0)
end

--- Whether a job may have a turn.
---@type fun(c: Circuit): boolean
function circuit.allows(c)
  return now >= circuit.blocked_until(c) and not (c.breaker and c.breaker.probe)
end

---@type fun(c: Circuit, t: Ticket): boolean
function circuit.is_probe(c, t)
  return c.breaker ~= nil and c.breaker.probe == t.code
end

--- Whether a job that was given its turn earlier may still start. One that is paid for has its part of the quota.
---@type fun(c: Circuit, t: Ticket): boolean
function circuit.lets_start(c, t)
  local held, reason = circuit.held(c)
  return (held == 0 or reason == "quota" and t.paid ~= nil) and (not c.breaker or circuit.is_probe(c, t))
end

--- Notes that a job has its turn; it is the probe if the breaker is not closed.
---@type fun(c: Circuit, t: Ticket)
function circuit.entered(c, t)
  if c.breaker then
    c.breaker.probe = t.code
  end
end

--- Notes that a job has given up its slot, however that came about.
---@type fun(c: Circuit, t: Ticket)
function circuit.left(c, t)
  if circuit.is_probe(c, t) then
    c.breaker.probe = nil
  end
end

--- Notes that a job has ended, and so holds nobody up.
---@type fun(c: Circuit, t: Ticket)
function circuit.ended(c, t)
  if c.hold and c.hold.job == t.code then
    c.hold = nil
    room.wake(now)
  end
end

--- Returns whether that closed the breaker.
---@type fun(c: Circuit, t: Ticket): boolean
function circuit.succeeded(c, t)
  local closes = circuit.is_probe(c, t)
  if c.last_failed or c.repeating then
    c.streak, c.last_failed, c.repeating = nil, nil, nil
  end
  if closes then
    c.breaker = nil
  end
  return closes
end

--- Counts a failure, and returns whether that opened a closed breaker. One job that fails again and
--- again says nothing of the upstream, unless it cannot even connect.
---@type fun(c: Circuit, t: Ticket, unreachable: boolean?, may_trip: boolean): boolean
function circuit.failed(c, t, unreachable, may_trip)
  if circuit.is_probe(c, t) then
    local pause = math.min(c.breaker.pause * 2, MAX_PAUSE)
    c.breaker = { pause = pause, open_until = now + pause }
  elseif not c.breaker and (unreachable or c.last_failed ~= t.code) then
    c.streak, c.last_failed = (c.streak or 0) + 1, t.code
    if c.streak >= TRIP_AFTER and may_trip then
      c.breaker, c.streak = { pause = FIRST_PAUSE, open_until = now + FIRST_PAUSE }, nil
      return true
    end
  end
  return false
end

---@type fun(code: string): number
local function failures(code)
  local t = tickets.load(code)
  return (t.tries or 0) + (t.excused or 0)
end

--- Whether a job has to let one go first that has failed less. So a few bad jobs can neither keep
--- a breaker open nor take try after try.
---@type fun(c: Circuit, code: string): boolean
function circuit.passes_over(c, code)
  return (c.breaker or c.repeating) ~= nil and failures(code) > 0
end

--- The first of the jobs that have failed least.
---@type fun(codes: string[]): string
function circuit.least_failed(codes)
  tickets.prefetch(codes)
  local least = codes[1]
  for _, code in ipairs(codes) do
    least = failures(code) < failures(least) and code or least
  end
  return least
end

return circuit
