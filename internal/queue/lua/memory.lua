-- How full Redis is.
local memory = {}

--- How many bytes it uses beyond a share of its maxmemory. It is 0 if Redis has none, or does not tell.
---@type fun(share: number): number
function memory.past(share)
  local info = tostring(redis.pcall("INFO", "memory"))
  local limit = tonumber(string.match(info, "\nmaxmemory:(%d+)")) or 0
  return limit > 0 and string.match(info, "\nused_memory:(%d+)") - share * limit or 0
end

return memory
