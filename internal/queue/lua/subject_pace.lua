-- Each subject's own rate and cap, in a room with `per_subject`.
--
-- One leaky bucket is enough. A job is poured in when it is sent, and until then its turn takes up space
-- that does not drain, so turns that were held up cannot be used together.
local leaky = require("leaky")
local pace = require("pace")
local room = require("room")

local subject_pace = {}
local now, standard = room.now, room.settings.per_subject or {}

-- An override is a subject's digest, then its rate, burst and cap. They are sorted, so that none has to be unpacked.
local DIGEST, OVERRIDE = 20, 44

local digests = {}

--- A name of fixed length.
---@type fun(subject?: string): string
function subject_pace.digest(subject)
  subject = subject or ""
  digests[subject] = digests[subject] or string.sub(redis.sha1hex(subject), 1, DIGEST)
  return digests[subject]
end

---@type fun(subject: string): table?
local function override(subject)
  local all, digest = standard.overrides, subject_pace.digest(subject)
  local low, high = 0, #all / OVERRIDE
  while low < high do
    local middle = math.floor((low + high) / 2)
    local found = string.sub(all, middle * OVERRIDE + 1, middle * OVERRIDE + DIGEST)
    if found == digest then
      local rate, burst, cap = struct.unpack(">ddd", all, middle * OVERRIDE + DIGEST + 1)
      return { rate = rate > 0 and rate or nil, burst = burst, max_active = cap > 0 and cap or nil }
    elseif found < digest then
      low = middle + 1
    else
      high = middle
    end
  end
end

local known = {}

--- A subject's rate, burst and max_active.
---@type fun(subject?: string): {rate?: number, burst?: number, max_active?: number}
function subject_pace.limits(subject)
  if not standard.overrides then
    return standard
  end
  subject = subject or ""
  known[subject] = known[subject] or override(subject) or standard
  return known[subject]
end

-- As in the room's buckets, a little lateness is made up for.
---@type fun(c: Subject, rate: number, at: number): number
local function level(c, rate, at)
  return c.level and leaky.drain(c.level, c.at, at, rate, -pace.SLACK * rate) + math.max(0, c.at - at) * rate or 0
end

--- How much more than a job of this cost the subject's bucket could take now. It is negative if the job has to wait.
---@type fun(c: Subject, limits: table, cost: number): number
function subject_pace.credit(c, limits, cost)
  return limits.burst - level(c, limits.rate, now) - (c.unstarted or 0) - math.min(cost, limits.burst)
end

--- How long until the subject may give a turn to a job of this cost. It is infinite if another has to start or end first.
---@type fun(c: Subject, subject?: string, cost: number): number
function subject_pace.wait(c, subject, cost)
  local limits = subject_pace.limits(subject)
  if (c.active or 0) >= (limits.max_active or math.huge) then
    return math.huge
  elseif not limits.rate then
    return 0
  end
  local needed = (c.unstarted or 0) + math.min(cost, limits.burst)
  if needed > limits.burst + pace.SLACK * limits.rate then
    return math.huge
  end
  return leaky.wait(level(c, limits.rate, now), needed, limits.burst, limits.rate)
end

--- When the subject's bucket is empty, and so as good as a new one.
---@type fun(c: Subject, subject: string): number
function subject_pace.drained(c, subject)
  local rate = subject_pace.limits(subject).rate
  return rate and c.level and c.at + c.level / rate or 0
end

---@type fun(c: Subject, t: Ticket)
function subject_pace.take_turn(c, t)
  c.active, c.unstarted, t.paced = (c.active or 0) + 1, (c.unstarted or 0) + (t.cost or 1), true
end

--- Counts a job that has just been given its time to be sent.
---@type fun(c: Subject, t: Ticket)
function subject_pace.take_send(c, t)
  local rate, cost = subject_pace.limits(t.subject).rate, t.cost or 1
  c.unstarted = c.unstarted - cost
  if rate then
    c.level, c.at = level(c, rate, t.send_at) + cost, t.send_at
  end
end

--- Gives back the send of a running job that was not made.
---@type fun(c: Subject, t: Ticket)
function subject_pace.give_back(c, t)
  c.level = c.level and c.level - (t.cost or 1)
end

--- Makes the subject's next job as much later as its last one is.
---@type fun(c: Subject, delay: number)
function subject_pace.delay(c, delay)
  c.at = c.at and c.at + delay
end

--- Frees a job's slot.
---@type fun(c: Subject, t: Ticket)
function subject_pace.release(c, t)
  c.active, t.paced = c.active > 1 and c.active - 1 or nil, nil
  if t.state == "admitted" then
    c.unstarted = c.unstarted - (t.cost or 1)
  end
end

return subject_pace
