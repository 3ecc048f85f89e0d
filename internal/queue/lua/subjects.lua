-- What a room knows of single subjects: each one's circuit, pace and counts. One that is idle and well has no record.
local circuit = require("circuit")
local depths = require("depths")
local room = require("room")
local subject_pace = require("subject_pace")

local subjects = {}
local keys, now, settings, state = room.keys, room.now, room.settings, room.state

--- Whether an upstream's answers count for the subject's circuit, before the room's.
subjects.OWN_CIRCUITS = settings.fair or settings.per_subject ~= nil

-- A circuit that stops nothing is forgotten after this long.
local FORGET_AFTER = 600000
-- A job in the line is looked for so often, in case an older front end has ended it.
local RECHECK_FIRST = 60000

---@type table<string, Subject|false>, table<string, boolean>, table<string, number>
local loaded, changed, postponed = {}, {}, {}

---@type fun(subject: string): Subject?
function subjects.load(subject)
  if loaded[subject] == nil then
    local record = redis.call("HGET", keys.subject_records, subject)
    local c = record and cmsgpack.unpack(record)
    local lifted = c and c.hold and math.max(state.lifted or 0, c.hold.reason == "quota" and state.spend_changed or 0)
    if lifted and c.hold.since <= lifted and lifted < c.hold.ends then
      c.hold.ends, c.repeating = lifted, nil
    end
    loaded[subject] = c
  end
  return loaded[subject] or nil
end

--- The record of a job's subject, if it has one.
---@type fun(t: Ticket): Subject?
function subjects.of(t)
  return state.subjects and t.job and subjects.load(t.subject or "") or nil
end

--- Has a record written at the end of the script.
---@type fun(subject: string)
function subjects.save(subject)
  changed[subject] = true
end

--- The record of a job's subject, to be changed.
---@type fun(t: Ticket, create?: boolean): Subject?
function subjects.change(t, create)
  local c, subject = subjects.of(t), t.subject or ""
  if not c and create then
    c, state.subjects = { backlog = 0, work = 0 }, (state.subjects or 0) + 1
    loaded[subject] = c
  end
  if c then
    changed[subject], room.dirty = true, true
  end
  return c
end

--- Whether a job's subject runs its jobs strictly in order.
---@type fun(subject?: string): boolean
function subjects.is_ordered(subject)
  return subject_pace.limits(subject).max_active == 1
end

--- Whether nothing of its subject's keeps a job from a turn.
---@type fun(t: Ticket): boolean
function subjects.allows(t)
  local c = subjects.of(t)
  return not c or circuit.allows(c) and (c.first == t.code or not c.first and c.backlog == 0)
    and subject_pace.wait(c, t.subject, t.cost or 1) == 0
end

--- The soonest that a job of the backlog could come to the line. It is infinite if that waits for another job.
---@type fun(c: Subject, subject: string): number
function subjects.next_due(c, subject)
  if c.backlog == 0 or c.first or c.breaker and c.breaker.probe then
    return math.huge
  end
  return math.max(circuit.blocked_until(c), now + subject_pace.wait(c, subject, 1))
end

--- Has the subject's timer wait for the job that is next, which needs longer than next_due says.
---@type fun(subject: string, at: number)
function subjects.postpone(subject, at)
  changed[subject], postponed[subject] = true, at
end

--- Forgets a circuit that has had no news for a while, or else sets its timer again.
---@type fun(subject: string, due: number)
function subjects.review(subject, due)
  local c = subjects.load(subject)
  if due > 0 and c.work == 0 and not c.active and circuit.allows(c) then
    c.streak, c.breaker, c.hold, c.repeating = nil, nil, nil, nil
  end
  changed[subject] = true
end

--- Has every subject looked at again, since what they wait for has changed.
function subjects.review_all()
  redis.call("ZUNIONSTORE", keys.subject_timers, 1, keys.subject_timers, "WEIGHTS", 0)
end

-- When a record next needs attention, or nil if it says nothing any more.
---@type fun(c: Subject, subject: string): number?
local function timer(c, subject)
  local due, drained = math.max(subjects.next_due(c, subject), postponed[subject] or 0), subject_pace.drained(c, subject)
  if due < math.huge then
    return due
  elseif c.first then
    return now + RECHECK_FIRST
  elseif c.backlog > 0 or c.active or c.streak or c.breaker or c.hold then
    return math.max(now, circuit.blocked_until(c)) + FORGET_AFTER
  end
  return drained > now and drained or nil
end

function subjects.flush()
  for subject in pairs(changed) do
    local c = loaded[subject]
    local due = timer(c, subject)
    depths.update(c, settings.per_subject and circuit.blocked_until(c) <= now and c.work or 0)
    if due then
      redis.call("HSET", keys.subject_records, subject, cmsgpack.pack(c))
      redis.call("ZADD", keys.subject_timers, due, subject)
      room.wake(due)
    else
      loaded[subject], state.subjects = false, state.subjects > 1 and state.subjects - 1 or nil
      redis.call("HDEL", keys.subject_records, subject)
      redis.call("ZREM", keys.subject_timers, subject)
    end
    changed[subject], postponed[subject] = nil, nil
  end
end

return subjects
