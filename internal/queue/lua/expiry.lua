-- When a waiting ticket has waited too long.
local outages = require("outages")
local phase = require("phase")
local room = require("room")

local settings = room.settings

---@type fun(t: Ticket): number
return function(t)
  if t.wait_ends then -- a held request is ended by its own front end, unless that has died
    return t.wait_ends + room.GRACE
  end
  local since = phase.waiting_since(t)
  if t.job then
    return math.min(since + settings.expire_after, t.deadline or math.huge)
  end
  return outages.after(since, settings.expire_after)
end
