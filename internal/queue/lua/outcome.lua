-- What becomes of a job, and of the room, when an attempt ends. The fields are those of queue.Outcome.
local circuit = require("circuit")
local health = require("health")
local histograms = require("histograms")
local kept = require("kept")
local moves = require("moves")
local results = require("results")
local room = require("room")
local subject_pace = require("subject_pace")
local subjects = require("subjects")

local now, settings, state = room.now, room.settings, room.state

-- The longest that a job which is declined again and again leaves the upstream to others.
local MAX_REST = 600000
-- The weight of the latest job in the mean share of its estimate that a job uses.
local USAGE_WEIGHT = 0.05
-- The totals of answers, by the first digit of their status.
local ANSWERS = { nil, "answers_2xx", "answers_3xx", "answers_4xx", "answers_5xx" }

---@type fun(t: Ticket, final: string, result?: string)
local function finish(t, final, result)
  local request = t.bytes
  moves.finish(t, final)
  if result then
    results.keep(t, result, request)
  end
end

-- Counts a failure in `count`, and either ends the job or has it tried again after a pause.
---@type fun(t: Ticket, call: table, count: "tries"|"excused", pause: number)
local function fail(t, call, count, pause)
  local outcome = call.outcome
  t.error, t.status, t.unknown = outcome.error, outcome.status, t.unknown or outcome.unknown
  t[count] = (t[count] or 0) + 1
  if call.answer and settings.keep_failed then
    kept.set_answer(t, call.answer)
  end
  if t.caller then -- a proxied request is sent once, and its caller has had the answer
    moves.finish(t, outcome.abandoned and "cancelled" or "failed")
  elseif not outcome.retry or (t.tries or 0) >= (settings.attempts or 0) then
    finish(t, "failed", call.result)
  else
    moves.retry_at(t, now + pause)
  end
end

-- The first time that a job is declined, it stays first. After that it lets others go before it.
---@type fun(t: Ticket, call: table)
local function decline(t, call)
  local fault = health.declined(t, call.hold_for, call.outcome.reason)
  if t.caller or fault ~= "upstream" then
    -- A subject's own hold makes it wait, and can be lifted.
    local pause = math.max(call.pause or 0, subjects.OWN_CIRCUITS and 0 or call.hold_for)
    return fail(t, call, fault == "job" and "tries" or "excused", pause)
  end
  if t.declined then
    t.excused, t.rest = (t.excused or 0) + 1, math.min(call.hold_for, MAX_REST)
  end
  t.declined = t.declined or now
  moves.come_back(t)
end

-- Puts back a job that was not sent, at no cost to its attempts.
---@type fun(t: Ticket, call: table)
local function postpone(t, call)
  if t.paced and t.state == "running" then
    subject_pace.give_back(subjects.change(t), t)
  end
  if call.outcome.own then
    circuit.hold(subjects.change(t, true), call.hold_for, call.outcome.reason, t)
  elseif call.hold_for then
    health.hold_room(call.hold_for, call.outcome.reason, t)
    state.quota = call.quota or state.quota
  end
  if t.caller and not t.wait_ends then
    moves.finish(t, "cancelled")
  elseif call.outcome.own then
    moves.come_back(t)
  elseif call.hold_for then
    moves.come_back_first(t)
  else
    moves.retry_at(t, now + call.pause)
  end
end

---@type fun(outcome: table, latency: number)
local function count_call(outcome, latency)
  room.count("calls")
  room.count("latency", latency)
  room.count("errors", outcome.error and 1 or 0)
  histograms.observe("latency", latency)
  local status = outcome.status or 0
  if status >= 200 then
    room.count(ANSWERS[math.min(5, math.floor(status / 100))])
  end
  if status == 401 or status == 403 then
    room.count("denied")
  end
end

-- Takes in what a job really cost.
---@type fun(t: Ticket, outcome: table, carried_out: boolean)
local function settled(t, outcome, carried_out)
  local share = outcome.used / (t.spend or t.cost or 1)
  if carried_out then
    state.usage = (state.usage or share) * (1 - USAGE_WEIGHT) + share * USAGE_WEIGHT
  end
  if share < 1 then
    health.refunded(t)
  end
end

---@type fun(t: Ticket, call: table)
return function(t, call)
  local outcome = call.outcome or {}
  local tells_of_upstream = call.latency and not outcome.abandoned
  if tells_of_upstream then
    count_call(outcome, call.latency)
  end
  if outcome.used then
    settled(t, outcome, call.latency and not outcome.error)
  end
  if outcome.rejected then
    health.succeeded(t) -- the upstream is up
    fail(t, call, "tries", 0)
  elseif outcome.error and call.hold_for then
    decline(t, call)
  elseif outcome.error then
    fail(t, call, tells_of_upstream and health.failed(t, outcome) and "excused" or "tries", call.pause or 0)
  elseif call.pause or call.hold_for then
    postpone(t, call)
  else
    health.succeeded(t)
    t.error, t.status, t.unknown = nil, nil, nil
    finish(t, "done", call.result)
  end
end
