#!lua flags=allow-oom
-- Deletes tasks, whatever their state. A failover can leave a large one with a message and no state.
local queue = require("queue")

local ids, keys = { unpack(ARGV, 2) }, {}
queue.detach(ids)
for i, id in ipairs(ids) do
  keys[i] = queue.task(id)
end
redis.call("UNLINK", unpack(keys))
return {}
