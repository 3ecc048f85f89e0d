-- What every script starts from: the room's keys, clock, settings and running state.
-- fields.lua declares what they hold.
local name, revision, offered, test_clock = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])

local keys = {
  settings = KEYS[1], -- what the operator set
  state = KEYS[2], -- counts, buckets and trends
  tickets = KEYS[3], -- hash: code -> ticket
  line = KEYS[4], -- those who are present, by score
  timers = KEYS[5], -- every other live ticket, by when it next needs attention
  finals = KEYS[6], -- final tickets, by when to forget them
  subjects = KEYS[7], -- each subject's last score
  results = KEYS[8], -- hash: code -> the upstream's answer
  outbox = KEYS[9], -- callbacks not yet handed to asynq, by when to try
  exits = KEYS[10], -- visits that ended while their pass was good, by when
  failures = KEYS[11], -- failed jobs, by when
  draw = KEYS[12], -- every score drawn before the opening
  gaps = KEYS[13], -- the places of those who have left the line, by score
  subject_records = KEYS[14], -- hash: subject -> its hold, breaker and pace
  subject_timers = KEYS[15], -- those subjects, by when each next needs attention
  backlogs = KEYS[16], -- their jobs that wait outside the line
  draw_marks = KEYS[17], -- the lanes of the scores in `draw`, and which are crowded
  entrants = KEYS[18], -- hash: address -> its entries in the draw that is gathering
  pool = KEYS[19], -- the entrants of a draw with lanes
  addresses = KEYS[20], -- by how many live tickets each holds
  accounts = KEYS[21], -- hash: their visits, and the holders of access codes
  answers = KEYS[22], -- CAPTCHA answers that have been used, by when
  sales = KEYS[23], -- visits that have been taken off the stock, by when
  schedule = KEYS[24], -- jobs that wait for their not_before, by that
  kept = KEYS[25], -- final tickets that are kept for the operator, by when they ended
  last_answers = KEYS[26], -- hash: code -> the upstream's answer at a job's last failure
  histograms = KEYS[27], -- hash: bucket -> its count
}

-- How late a worker may be before it counts as gone. After such a silence, no slot is taken away
-- until those who hold one have had as long to reach Redis again.
local GRACE = 3000
-- Whoever keeps the history is told this often that the room's totals are changing.
local ACTIVITY_EVERY = 1000
-- A room that has a worker is written more often than this.
local MAX_SILENCE = 20000

---@type fun(): State
local function new_state()
  return {
    waiting = 0, work = 0, gaps = 0, active = 0, unstarted = 0, jobs = 0, bytes = 0,
    virtual_time = 0, tail = 0, ties = 0, lanes = {},
    turns = { level = 0, at = 0 }, sends = { level = 0, at = 0 },
    next_tick = 0, worker_until = 0, void_before = 0,
    totals = {}, trends = {},
  }
end

local stored = redis.call("MGET", keys.settings, keys.state)
local state = stored[2] and cmsgpack.unpack(stored[2]) or new_state()

-- The room's clock is Redis's, but never runs backwards. What it gains so is given back in a silence,
-- such as a step forward.
local time = not test_clock and redis.call("TIME")
local redis_now, seen = test_clock or time[1] * 1000 + time[2] / 1000, state.seen or 0
local ahead = math.max(0, seen - redis_now, math.min(state.ahead or 0, seen + MAX_SILENCE - redis_now))
local now = redis_now + ahead

local room = {
  GRACE = GRACE,
  keys = keys,
  now = now,
  ahead = ahead,
  ---@type Settings
  settings = stored[1] and cmsgpack.unpack(stored[1]) or { revision = -1 },
  state = state,
  new_state = new_state,
  -- Whoever changes the state sets this.
  dirty = ahead ~= (state.ahead or 0),
  -- Whoever shows a waiting ticket sets this.
  wants_summary = false,
  -- The asynq tasks that have lost their ticket, for the caller to delete.
  discards = {},
}

-- Settings only move forward. A caller that knows newer ones is asked to send them, and configure.lua stores them.
-- Those that an earlier version stored for the same revision lack what it did not know.
if revision > room.settings.revision or revision == room.settings.revision and not room.settings.version then
  if offered == "" then
    error({ err = "STALE settings" })
  end
  room.old_settings, room.settings = room.settings, cmsgpack.unpack(offered)
end

local announced, announce_all, wake, counted

--- Tells front ends that a ticket has changed or, with no code, that all may have.
---@type fun(code?: string)
function room.announce(code)
  if not code and not announce_all then
    announce_all, state.stamp, room.dirty = true, (state.stamp or 0) + 1, true
  end
  announced = announced or {}
  announced[#announced + 1] = code
end

--- Makes sure that a worker looks at the room by the given time.
---@type fun(at: number)
function room.wake(at)
  if at < state.next_tick then
    state.next_tick, room.dirty, wake = 0, true, true
    -- An idle worker reports in seldom. Now that it is called, its silence means that it is gone.
    state.worker_until = math.min(state.worker_until, now + GRACE)
  end
end

--- Has whoever keeps the history look at the room.
function room.note_activity()
  room.dirty, counted = true, true
end

---@type fun(total: string, amount?: number)
function room.count(total, amount)
  local totals = state.totals
  totals[total], room.dirty, counted = (totals[total] or 0) + (amount or 1), true, true
end

--- Returns what it told the front ends, if anything.
---@type fun(): {codes: string, all: boolean}?
function room.flush()
  if counted and now - (state.activity_told or 0) >= ACTIVITY_EVERY then
    state.activity_told = now
    redis.call("PUBLISH", "admit:activity", name)
  end
  if room.dirty then
    state.seen, state.ahead = now, ahead > 0 and ahead or nil
    redis.call("SET", keys.state, cmsgpack.pack(state))
  end
  local codes = announced and table.concat(announced)
  if announced and #codes > 0 then
    redis.call("PUBLISH", "admit:changes", name .. " " .. codes)
  end
  if announce_all then
    redis.call("PUBLISH", "admit:changes", name .. " ")
  end
  if wake then
    redis.call("PUBLISH", "admit:wake", name)
  end
  return announced and { codes = codes, all = announce_all }
end

return room
