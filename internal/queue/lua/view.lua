-- A ticket as its holder sees it, and what looking at it does. Go adds the estimate.
local backlog = require("backlog")
local deadlines = require("deadlines")
local gaps = require("gaps")
local line = require("line")
local moves = require("moves")
local pace = require("pace")
local phase = require("phase")
local presence = require("presence")
local room = require("room")
local screening = require("screening")
local subject_pace = require("subject_pace")
local subjects = require("subjects")
local tickets = require("tickets")

local view = {}
local settings, state = room.settings, room.state

-- How many of its subject's jobs go before one.
---@type fun(t: Ticket): number
local function own_ahead(t)
  local own = subjects.of(t)
  if own then
    return backlog.ahead(t) + (own.first and own.first ~= t.code and 1 or 0)
  end
  return settings.fair and math.max(0, math.floor((t.score - state.virtual_time) / (t.cost or 1) - 0.5)) or 0
end

-- How a job stands with its subject, as an estimate.Own.
---@type fun(t: Ticket, ahead: number): table
local function standing(t, ahead)
  local c, limits = subjects.of(t) or { backlog = 0, work = 0 }, subject_pace.limits(t.subject)
  local first = backlog.first(c)
  local head = c.streak and not first and c.backlog > 0 and tickets.load(backlog.codes(t.subject or "", 1)[1] or "")
  return {
    work = ahead > 0 and ahead * c.work / math.max(1, c.backlog + (c.first and 1 or 0)) or 0, depth = c.depth,
    first = first and line.position(first), retry_at = head and head.retry_at or nil,
    rate = limits.rate, max_active = limits.max_active, active = c.active,
    credit = limits.rate and subject_pace.credit(c, limits, t.cost or 1),
  }
end

--- Where a waiting ticket stands, with all who go before it from outside the line. It is 0 before the opening,
--- and while the ticket is set aside. Under `per_subject` it counts the subject's own jobs alone.
---@type fun(t: Ticket): number
function view.position(t)
  if phase.is_early(t) or t.uncounted then
    return 0
  elseif settings.per_subject then
    return own_ahead(t) + 1
  end
  local position = line.position(t) + (state.subjects and backlog.ahead(t) or 0)
  return position + (state.reserved and t.score > state.reserved.last and state.reserved.count or 0)
end

-- The conditions spare a newcomer's view a rehash.
---@type fun(v: table, t: Ticket)
local function add_job(v, t)
  v.job, v.task = true, t.task
  if t.error or t.retry_at or t.wait_ends or t.scheduled or v.state ~= "waiting" then
    v.tries, v.retry_at, v.wait_ends, v.not_before = t.tries, t.retry_at, t.wait_ends, t.scheduled and t.not_before
    v.stored = (t.state == "done" or t.state == "failed") and t.bytes or nil
    v.error, v.status, v.unknown = t.error, t.status, t.unknown
  end
  if subjects.of(t) then
    v.halt = phase.halt(t)
  end
  if (v.position or 0) > 0 and (settings.per_subject or settings.spend) then
    v.subject, v.spend, v.ahead = t.subject, t.spend, settings.per_subject and v.position - 1 or own_ahead(t)
    v.own = settings.per_subject and standing(t, v.ahead)
  end
end

--- Shows a ticket and changes nothing.
---@type fun(t: Ticket, position?: number): table
function view.of(t, position)
  local v
  if t.state == "waiting" or not t.state then
    -- The nils reserve space for view.attended, which spares a rehash.
    v = { state = "waiting", position = position or view.position(t), score = t.score, poll = nil, lease = nil }
    room.wants_summary = true
    if t.cost or t.lane or state.gaps > 0 then
      v.cost, v.lane, v.gaps = t.cost, t.lane, gaps.before(t.score)
    end
  else
    v = { state = t.state, reason = t.reason, turn = t.turn, due = t.due }
  end
  if t.job then
    add_job(v, t)
  elseif t.pooled or t.uncounted then
    v.halt, v.pooled, v.joined = phase.halt(t), t.pooled, t.unproven and t.joined
  elseif t.away then
    v.reason = "absent"
  elseif t.state == "admitted" then
    v.ends = moves.visit_ends(t)
  end
  if t.callback then
    v.callback = { state = t.callback.state, attempts = t.callback.attempts, last_error = t.callback.last_error }
  end
  return v
end

--- Shows a waiting ticket to its holder, who is thereby present.
---@type fun(t: Ticket, position: number): table
function view.attended(t, position)
  local v = view.of(t, position)
  v.poll, v.lease = presence.renew(t, position)
  if position > 0 and position <= line.EXACT and not t.job then
    local best = position - (state.overtakes or 0)
    if best < (t.best or math.huge) then
      t.best = best
      tickets.save(t)
    end
  end
  if t.best then
    v.best = t.best
  end
  return v
end

--- Shows any ticket to its holder. With `claim`, a visitor takes up their turn.
---@type fun(t: Ticket, claim?: boolean): table
function view.visit(t, claim)
  deadlines.lapse(t)
  screening.review(t)
  if not t.job and t.state == "admitted" and claim then
    -- Turns that are all taken up at once, as after an outage, must not reach the origin together.
    if t.claimed or t.entered or pace.send_wait(t.cost or 1) == 0 then
      moves.renew(t)
    else
      moves.come_back(t)
    end
  end
  if t.state ~= "waiting" then
    return view.of(t)
  end
  if t.away and moves.is_absent(t) then
    moves.come_back(t)
  end
  -- A score from an earlier draw counts for nothing in this one.
  if t.joined < state.void_before and not t.job and (phase.early or t.score < 0 or settings.lanes) then
    moves.renumber(t)
  end
  return view.attended(t, view.position(t))
end

return view
