-- What the passing of time does to a ticket.
local expiry = require("expiry")
local gaps = require("gaps")
local moves = require("moves")
local nodes = require("nodes")
local outages = require("outages")
local phase = require("phase")
local room = require("room")
local screening = require("screening")
local tickets = require("tickets")
local timers = require("timers")
local traffic = require("traffic")

local deadlines = {}
local now, settings, state = room.now, room.settings, room.state

-- When a visitor's timer of this length ends, which was set to end at `due`.
---@type fun(t: Ticket, length?: number): number
local function due_after(t, length)
  return outages.after(t.due - (length or 0), length)
end

---@type fun(t: Ticket): number
local function absent_from(t)
  return t.due > 0 and due_after(t, settings.absent_after) or math.huge
end

--- The soonest that time alone can take a ticket out of the line.
---@type fun(t: Ticket): number
function deadlines.next(t)
  return math.min(expiry(t), absent_from(t))
end

-- A pause stops a visitor's timer, which runs afresh from the resumption.
---@type fun(at: number, length?: number): number
local function past_pauses(at, length)
  return math.max(at, (settings.paused and now or state.resumed or 0) + (length or 0))
end

---@type fun(t: Ticket): number
local function hold_ends(t)
  local since = t.uncounted == "unproven" and t.due > 0 and t.due or t.away and t.passed
  return since and past_pauses(outages.after(since, settings.hold), settings.hold) or math.huge
end

-- Has an absent visitor's place held from the time that their turn came.
---@type fun(t: Ticket, turn: number)
local function hold_place(t, turn)
  moves.pass_over(t, turn)
  timers.set(t, math.min(hold_ends(t), expiry(t)))
end

--- Takes the head of the line past the gaps up to a score. Returns how many there were.
---@type fun(score: number): number
function deadlines.pass_gaps(score)
  local codes = gaps.pass(score)
  tickets.prefetch(codes)
  for _, code in ipairs(codes) do
    local t = tickets.load(code)
    if t and moves.is_absent(t) and t.score <= score and not deadlines.lapse(t) then
      hold_place(t, now)
    end
  end
  return #codes
end

--- Ends a ticket whose wait or visit is over, whether or not a worker has noticed yet.
--- Returns whether it did.
---@type fun(t: Ticket): boolean
function deadlines.lapse(t)
  local reason
  if t.state == "waiting" then
    reason = now >= (t.deadline or math.huge) and "deadline" or now >= expiry(t) and "too_long"
      or not t.job and (phase.closed and "closed" or now >= hold_ends(t) and "absent")
    if reason then
      moves.finish(t, "expired", reason)
    end
  elseif t.state == "admitted" and not t.job then
    reason = t.turn < state.void_before or t.claimed and now >= moves.visit_ends(t)
    if reason then
      moves.finish(t, "done")
    end
  end
  return reason and true or false
end

--- Takes a ticket out of the line if it has lapsed or gone silent. Returns whether it stays.
---@type fun(t: Ticket): boolean
function deadlines.keeps_place(t)
  if deadlines.lapse(t) or screening.review(t) then
    return false
  elseif t.node and not nodes.is_alive(t.node) or now >= absent_from(t) then
    moves.go_absent(t)
    return false
  end
  return true
end

---@type fun(t: Ticket)
local function on_visitor_timer(t)
  if t.uncounted then -- nothing else would notice that the room has closed
    return timers.set(t, math.min(now + settings.hold, hold_ends(t), expiry(t)))
  elseif t.state == "waiting" then
    if t.passed or not gaps.has(t) then
      return hold_place(t, t.passed or now)
    end
    return timers.set(t, expiry(t))
  end
  local ends = due_after(t, t.claimed and settings.session or settings.claim_within)
  if not t.claimed and not t.fleeting then
    ends = past_pauses(ends, settings.claim_within)
  end
  ends = math.max(ends, state.grace_until or 0)
  if now < ends then
    timers.set(t, ends)
  elseif t.claimed or t.fleeting then
    moves.finish(t, t.claimed and "done" or "expired")
  else
    traffic.missed()
    moves.step_aside(t, expiry(t))
    hold_place(t, ends)
  end
end

---@type fun(t: Ticket, turns: table[])
local function on_job_timer(t, turns)
  if t.state == "admitted" and now < t.due then
    if t.task then
      turns[#turns + 1] = { id = t.id, task = t.task }
    else
      room.announce(t.code)
    end
    moves.remind(t)
  elseif t.scheduled or t.backlogged then
    timers.set(t, expiry(t)) -- expire_after has been raised
  elseif t.node and t.state ~= "running" then
    moves.step_aside(t, expiry(t)) -- its front end hears of that, and brings it back
  elseif t.state ~= "running" then
    moves.come_back(t) -- a retry that is due, or a turn that no worker picked up
  elseif now < (state.grace_until or 0) then
    timers.set(t, state.grace_until)
  else
    moves.lose_worker(t)
  end
end

--- Acts on a ticket whose timer has ended. A job's turn that has yet to start is offered again:
--- a stored one's in `turns`, and a held one's to the front ends.
---@type fun(t: Ticket, turns: table[])
function deadlines.on_timer(t, turns)
  if deadlines.lapse(t) then
    return
  elseif t.job then
    on_job_timer(t, turns)
  else
    on_visitor_timer(t)
  end
end

return deadlines
