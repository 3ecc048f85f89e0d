-- Goes round a file of requests, which zero bytes separate. Arguments: the file and the status to expect.
-- luacheck: globals init request response wrong
local requests, sent = {}, 0

---@type fun(args: string[])
function init(args)
  for text in assert(io.open(args[1], "rb")):read("*a"):gmatch("[^%z]+") do
    requests[#requests + 1] = text
  end
  -- Reading replies takes CPU from the server, so it is done only where wrk's own count cannot tell an error.
  local expected = tonumber(args[2])
  if expected >= 400 then
    wrong = 0
    response = function(status)
      wrong = wrong + (status == expected and 0 or 1)
    end
  end
end

---@type fun(): string
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
