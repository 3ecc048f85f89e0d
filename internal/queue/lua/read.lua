#!lua flags=allow-oom
-- Shows a ticket to its holder, which proves presence and, with `claim`, takes up or renews a visit.
-- Reply: the ticket, or an empty table if there is none.
local batch = require("batch")
local tickets = require("tickets")
local view = require("view")

return batch(function(call)
  local t = tickets.find(call.id)
  return t and view.visit(t, call.claim) or {}
end)
