-- A backlog holds the jobs that wait for their own subject. They come to the line one at a time, when the subject
-- may have a turn. So it gets its share and no more, and the line never has to be searched for a job that can go.
-- Under `per_subject` every job begins there. Otherwise one goes there while its subject's circuit stops it.
local circuit = require("circuit")
local room = require("room")
local subject_pace = require("subject_pace")
local subjects = require("subjects")
local tickets = require("tickets")

local backlog = {}
local keys, settings, state = room.keys, room.settings, room.state

--- Whether a job's way to the line is through its subject's backlog.
---@type fun(t: Ticket): boolean
function backlog.is_used_by(t)
  local c = subjects.of(t)
  return t.job and settings.per_subject or c and (c.work > 0 or circuit.held(c) > 0)
end

-- All backlogs share one set, whose members sort by subject and then by the job's first score.
---@type fun(t: Ticket): string
local function member(t)
  return subject_pace.digest(t.subject) .. struct.pack(">d", t.order) .. t.code
end

---@type fun(t: Ticket)
function backlog.enter(t)
  local c = subjects.change(t, true)
  t.order, t.backlogged, c.backlog, c.work = t.order or t.score, true, c.backlog + 1, c.work + (t.cost or 1)
  redis.call("ZADD", keys.backlogs, 0, member(t))
end

--- Notes that a job has come from the backlog to the line.
---@type fun(t: Ticket)
function backlog.enter_line(t)
  local c = subjects.change(t)
  c.first, c.work = t.code, c.work + (t.cost or 1)
end

--- Notes that a waiting job is leaving the line, or its backlog.
---@type fun(t: Ticket)
function backlog.left(t)
  local c = subjects.of(t)
  if t.backlogged then
    t.backlogged, c.backlog = nil, c.backlog - 1
    redis.call("ZREM", keys.backlogs, member(t))
  elseif c and c.first == t.code then
    c.first = nil
  else
    return
  end
  subjects.change(t).work = c.work - (t.cost or 1)
end

---@type fun(code: string): boolean
local function is_waiting(code)
  local t = tickets.load(code)
  return t ~= nil and t.state == "waiting"
end

-- Takes a job off a subject's counts that an older front end has ended, and whose cost is taken to be the mean.
---@type fun(subject: string)
local function write_off(subject)
  local c = subjects.load(subject)
  local left = c.backlog + (c.first and 1 or 0)
  c.work = math.floor(c.work * left / (left + 1))
  subjects.save(subject)
end

--- The codes of the first jobs in a subject's backlog. It drops the entries of any that have ended.
---@type fun(subject: string, count: number): string[]
function backlog.codes(subject, count)
  local from, c, codes = subject_pace.digest(subject), subjects.load(subject), {}
  for _, entry in ipairs(redis.call("ZRANGE", keys.backlogs, "[" .. from, "(" .. from .. "\255", "BYLEX", "LIMIT", 0, count)) do
    if is_waiting(string.sub(entry, -6)) then
      codes[#codes + 1] = string.sub(entry, -6)
    else
      c.backlog = c.backlog - redis.call("ZREM", keys.backlogs, entry)
      write_off(subject)
    end
  end
  return codes
end

--- The job of a subject's that has come from its backlog to the line, if any.
---@type fun(c: Subject): Ticket?
function backlog.first(c)
  return c.first and is_waiting(c.first) and tickets.load(c.first) or nil
end

--- Forgets that job if it has ended.
---@type fun(subject: string)
function backlog.review_first(subject)
  local c = subjects.load(subject)
  if c.first and not backlog.first(c) then
    c.first = nil
    write_off(subject)
  end
end

--- How many jobs in its subject's backlog go before this one.
---@type fun(t: Ticket): number
function backlog.ahead(t)
  local c = subjects.of(t)
  if t.backlogged then
    return redis.call("ZLEXCOUNT", keys.backlogs, "[" .. subject_pace.digest(t.subject), "(" .. member(t))
  end
  return c and c.first ~= t.code and c.backlog or 0
end

--- The number of jobs in all backlogs, and the record and name of one subject that has any.
---@type fun(): number, Subject?, string?
function backlog.total()
  local first = state.subjects and redis.call("ZRANGE", keys.backlogs, 0, 0)[1]
  if not first then
    return 0
  end
  local t = tickets.load(string.sub(first, -6))
  return redis.call("ZCARD", keys.backlogs), t and subjects.of(t), t and t.subject or ""
end

return backlog
