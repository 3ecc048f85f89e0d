#!lua
-- Stores tasks as scheduled, for the Unix time ARGV[2]. As new work, it is refused when Redis is full.
local queue = require("queue")

queue.add_to(queue.scheduled, ARGV[2], queue.create("scheduled", 3))
return {}
