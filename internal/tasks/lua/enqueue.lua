#!lua flags=allow-oom
-- Stores tasks as pending.
local queue = require("queue")

queue.call("LPUSH", queue.pending, queue.create("pending", 2))
return {}
