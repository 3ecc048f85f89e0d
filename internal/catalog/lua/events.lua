local LOG_LENGTH = 1000

--- Adds the script's arguments, from the given one on, to a log, and forgets the oldest events.
---@type fun(log: string, first: integer)
return function(log, first)
  for i = first, #ARGV do
    redis.call("LPUSH", log, ARGV[i])
  end
  redis.call("LTRIM", log, 0, LOG_LENGTH - 1)
end
