-- The room's upkeep, in pieces small enough never to hold Redis for long.
-- Each function returns when it next has something to do.
local deadlines = require("deadlines")
local finals = require("finals")
local kept = require("kept")
local moves = require("moves")
local room = require("room")
local schedule = require("schedule")
local sets = require("sets")
local tickets = require("tickets")
local view = require("view")

local maintenance = {}
local keys, now, earliest = room.keys, room.now, sets.earliest

local PIECE = 200
-- In this time the requests of evicted jobs are deleted, so that Redis's memory shows it.
local EVICTION_PAUSE = 10
-- A callback is offered again if no worker has confirmed it in this time.
local OUTBOX_LEASE = 5000
-- A ticket outlives `keep` while its callback is still being tried, but not for ever.
local CALLBACK_RECHECK, MAX_CALLBACK_WAIT = 60000, 48 * 3600 * 1000

-- Calls `act` for a piece of what is due in a set, whose members begin with a ticket's code.
---@type fun(key: string, act: fun(t: Ticket, member: string)): number
local function each_due(key, act)
  local first = earliest(key)
  if first > now then
    return first
  end
  local members, codes = sets.read("ZRANGE", key, "-inf", now, "BYSCORE", "LIMIT", 0, PIECE), {}
  for i, member in ipairs(members) do
    codes[i] = tickets.code(member)
  end
  tickets.prefetch(codes)
  for i, member in ipairs(members) do
    local t = tickets.load(codes[i])
    if t then
      act(t, member)
    else
      redis.call("ZREM", key, member)
    end
  end
  return earliest(key)
end

---@type fun(turns: table[]): number
function maintenance.on_timers(turns)
  return each_due(keys.timers, function(t) deadlines.on_timer(t, turns) end)
end

---@type fun(): number
function maintenance.next_timer()
  return earliest(keys.timers)
end

---@type fun(): number
function maintenance.forget_finals()
  if now < (room.state.keep_until or 0) then
    return room.state.keep_until
  end
  return each_due(keys.finals, function(t)
    local delivery = t.callback and t.callback.state
    if (delivery == "pending" or delivery == "retrying") and now < t.due + MAX_CALLBACK_WAIT then
      sets.write(keys.finals, t.code, now + math.min(CALLBACK_RECHECK, room.settings.keep))
    elseif t.kept or not t.job and not room.settings.jobs and now < t.due + kept.retention() then
      finals.archive(t)
    else
      finals.forget(t)
    end
  end)
end

--- Gives up the kept tickets whose time is over and, oldest first, those whose space is needed.
---@type fun(): number
function maintenance.trim_kept()
  if not room.state.kept then
    return math.huge
  end
  local excess, ends = math.max(kept.excess(), kept.excess_in_redis()), earliest(keys.kept) + kept.retention()
  if excess <= 0 and ends > now then
    return ends
  end
  local codes = redis.call("ZRANGE", keys.kept, 0, PIECE - 1)
  tickets.prefetch(codes)
  for _, code in ipairs(codes) do
    local t = tickets.load(code)
    if not t or not t.kept then -- an older worker has forgotten it
      kept.remove({ code = code, kept = 0 })
      return now
    end
    local early = now < t.due + kept.retention()
    if early and excess <= 0 then
      break
    elseif early and t.job then
      room.count("evicted")
    end
    excess = excess - kept.size(t)
    finals.evict(t)
  end
  return now + EVICTION_PAUSE
end

--- Brings the jobs whose `not_before` has come to the line.
---@type fun(): number
function maintenance.start_scheduled()
  for _, t in ipairs(schedule.due(PIECE)) do
    moves.requeue(t)
  end
  return schedule.next()
end

--- Adds the callbacks that are due to `events`.
---@type fun(events: table[]): number
function maintenance.offer_callbacks(events)
  return each_due(keys.outbox, function(t, member)
    redis.call("ZADD", keys.outbox, now + OUTBOX_LEASE, member)
    events[#events + 1] = {
      id = t.id, event = string.sub(member, #t.code + 1), url = t.callback_url, joined = t.replayed or t.joined,
      trace = t.trace, view = view.of(t),
    }
  end)
end

return maintenance
