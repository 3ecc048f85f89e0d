#!lua flags=allow-oom
-- Gives up a place or ends a visit. A running job and a final ticket are left as they are,
-- unless it is the `caller` of a proxied request that has left.
-- Reply: the ticket as it now stands, `refused` if it is shown from one network too many, or an empty table if there is none.
local batch = require("batch")
local moves = require("moves")
local networks = require("networks")
local tickets = require("tickets")
local view = require("view")

return batch(function(call)
  local t = tickets.find(call.id)
  if not t or call.caller and call.caller ~= t.caller then
    return {}
  elseif t.address and not networks.use(t, call.from) then
    return { refused = "elsewhere" }
  end
  if t.state == "waiting" or t.state == "admitted" or call.caller and t.state == "running" then
    moves.withdraw(t)
  end
  return view.of(t)
end)
