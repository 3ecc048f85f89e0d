-- When a waiting ticket is to be read again, and how long its holder counts as present.
local expiry = require("expiry")
local line = require("line")
local pace = require("pace")
local phase = require("phase")
local room = require("room")
local tickets = require("tickets")

local presence = {}
local now, settings, state = room.now, room.settings, room.state
local min, ceil = math.min, math.ceil
local absent_after = settings.absent_after or 0

local MIN_POLL, MAX_POLL, MAX_HALTED_POLL = phase.MIN_POLL, 30000, 10000
-- A front end may answer for a ticket that is further back than line.EXACT: for a quarter of its
-- wait, and at most this long.
local MAX_LEASE = 600000
-- One that has been used from several networks must be heard from before they are forgotten.
local MAX_SHARED_LEASE = 120000
-- Behind so many, a cap probably holds a ticket for longer than the rate says.
local BEHIND_CAP = 100

-- The same for a whole batch.
local first_turn, stopped

--- The longest that a ticket's holder may wait to read it again, and how long a front end may answer for it.
--- Only the rate counts, since a cap can lift and a halt can end at any moment.
---@type fun(t: Ticket, position: number): number, number?
local function terms(t, position)
  if t.uncounted then
    return MAX_HALTED_POLL
  elseif phase.is_early(t) then
    -- Until the opening, nothing that the holder can see or time may depend on the score.
    local left, spread, ahead = math.max(0, phase.opening(t.lane) - now), phase.spread(), min(1, t.score + 1) * state.waiting
    return min(MAX_POLL, left + spread), spread > phase.PROMPT and left + (t.pooled and 0 or ahead / settings.rate / 4) or nil
  end
  if not first_turn then
    first_turn, stopped = pace.turn_wait(1), not phase.gives_turns()
  end
  local soonest = first_turn + (position - 1) / settings.rate
  local poll = soonest / 5
  if stopped or settings.max_active and position > BEHIND_CAP then
    poll = poll + 5 * MIN_POLL
  end
  poll = poll > MIN_POLL and poll or MIN_POLL
  if position > line.EXACT then
    return poll < MAX_POLL and poll or MAX_POLL, soonest / 4
  end
  return min(stopped and MAX_HALTED_POLL or MAX_POLL, poll)
end

--- Counts a ticket's holder as present until their next read is overdue. Returns when that read
--- is due at the latest, and how long a front end may answer it from memory, if at all.
---@type fun(t: Ticket, position: number): number, number?
function presence.renew(t, position)
  local poll, lease = terms(t, position)
  if lease then
    local longest = t.networks and MAX_SHARED_LEASE or MAX_LEASE
    lease = lease < longest and lease or longest
    if t.job or now + lease > t.joined + settings.expire_after then
      lease = min(lease, expiry(t) - now)
    end
  end
  if not t.job and not t.callback_url then
    -- A little extra spares quick repeats a write.
    local due, extra = now + (lease or 0) + poll + absent_after, absent_after / 20
    if t.due < due or t.due > due + extra + MIN_POLL then
      t.due = ceil(due + extra)
      tickets.save(t)
    end
  end
  return poll, lease
end

--- Whether a visitor may be slow to hear of a turn that they were given now.
---@type fun(t: Ticket): boolean
function presence.is_slow(t)
  return t.due - absent_after * 1.05 > now + phase.PROMPT
end

return presence
