-- Brings subjects' jobs from their backlogs to the line. backlog.lua says why they are there.
local backlog = require("backlog")
local circuit = require("circuit")
local moves = require("moves")
local room = require("room")
local sets = require("sets")
local subject_pace = require("subject_pace")
local subjects = require("subjects")
local tickets = require("tickets")

local promotion = {}
local keys, now, state = room.keys, room.now, room.state

local PIECE = 200

--- Puts a subject's next job into the line, if it is time. Returns whether it did.
---@type fun(subject: string): boolean
function promotion.advance(subject)
  local c = state.subjects and subjects.load(subject)
  if not c or subjects.next_due(c, subject) > now then
    return false
  end
  local code = backlog.codes(subject, 1)[1]
  if not code then
    return false
  elseif not subjects.is_ordered(subject) and circuit.passes_over(c, code) then
    code = circuit.least_failed(backlog.codes(subject, circuit.CANDIDATES))
  end
  local t = tickets.load(code)
  local due = math.max(t.retry_at or 0, now + subject_pace.wait(c, subject, t.cost or 1))
  if due > now then
    subjects.postpone(subject, due)
  else
    moves.leave_backlog(t)
  end
  return due <= now
end

--- Attends to the subjects whose timers have ended.
function promotion.on_timers()
  subjects.flush()
  if state.subjects then
    local due = redis.call("ZRANGE", keys.subject_timers, "-inf", now, "BYSCORE", "LIMIT", 0, PIECE, "WITHSCORES")
    for i = 1, #due, 2 do
      promotion.advance(due[i])
      backlog.review_first(due[i])
      subjects.review(due[i], tonumber(due[i + 1]))
    end
  end
end

---@type fun(): number
function promotion.next_timer()
  subjects.flush()
  return state.subjects and sets.earliest(keys.subject_timers) or math.huge
end

return promotion
