#!lua flags=allow-oom
-- Deletes tasks, whatever their state.
local queue = require("queue")

local keys = {}
for i, id in ipairs((queue.detach({ unpack(ARGV, 2) }))) do
  keys[i] = queue.task(id)
end
if #keys > 0 then
  redis.call("UNLINK", unpack(keys))
end
return {}
