#!lua flags=allow-oom
-- The steps of one attempt at a job. Each is safe to repeat.
-- Reply: `ok` if the step holds, and `needed` while the ticket still needs the caller's task.
local batch = require("batch")
local finals = require("finals")
local health = require("health")
local moves = require("moves")
local outcome = require("outcome")
local start = require("start")
local tickets = require("tickets")

local steps = {}

---@type fun(t: Ticket, call: table): boolean
local function has_turn(t, call)
  return t.state == "admitted" and t.task == call.task
end

---@type fun(t: Ticket, call: table): table?
function steps.start(t, call)
  if has_turn(t, call) then
    t.repeatable = call.repeatable
    start.attempt(t, call.nonce)
  end
  return start.booking(t, call.nonce)
end

---@type fun(t: Ticket, call: table): table?
function steps.rebook(t, call)
  if t.nonce == call.nonce and not start.misses_deadline(t) then
    moves.rebook(t)
  end
  return start.booking(t, call.nonce)
end

---@type fun(t: Ticket, call: table): table?
function steps.renew(t, call)
  if t.nonce == call.nonce then
    if call.healthy then
      health.progressed(t)
    end
    moves.renew(t)
    return { ok = true }
  end
end

---@type fun(t: Ticket, call: table)
function steps.lose(t, call)
  if has_turn(t, call) then
    t.error = "the stored request is missing from Redis"
    moves.finish(t, "failed")
    if t.kept then
      finals.evict(t)
    end
  end
end

-- A front end has charged a job whose turn was free, or has an outcome that says why it could not.
---@type fun(t: Ticket, call: table)
function steps.charge(t, call)
  if has_turn(t, call) and call.outcome then
    outcome(t, call)
  elseif has_turn(t, call) then
    t.paid = call.receipt or ""
    tickets.save(t)
  end
end

---@type fun(t: Ticket, call: table)
function steps.finish(t, call)
  if t.nonce == call.nonce then
    outcome(t, call)
  end
end

-- Only asks whether a task is needed.
function steps.ask() end

local LIVE = { waiting = true, admitted = true, running = true }

return batch(function(call, code)
  local t = tickets.load(code)
  if not t or t.id ~= call.id then
    return {}
  end
  local reply = steps[call.step](t, call) or {}
  reply.needed = (LIVE[t.state] or t.kept ~= nil) and t.task == call.task
  return reply
end)
