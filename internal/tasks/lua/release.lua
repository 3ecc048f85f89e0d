#!lua flags=allow-oom
-- Makes tasks pending and, if given a channel, tells the servers of other processes.
-- Reply: the ids that have no task.
local queue = require("queue")

local channel, name = ARGV[2], ARGV[3]

local missing = queue.release({ unpack(ARGV, 4) })
if channel ~= "" then
  redis.call("PUBLISH", channel, name)
end
return missing
