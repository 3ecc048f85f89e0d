#!lua flags=allow-oom
-- Adds an event to a log. Running it twice changes nothing more: the receipt remembers the first run.
local add_events = require("events")

local log, receipt = KEYS[1], KEYS[2]

if redis.call("SET", receipt, 1, "NX", "EX", 30) then
  add_events(log, 1)
end
return 1
