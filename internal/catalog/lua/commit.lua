#!lua flags=allow-oom
-- Writes fields of the catalog and adds events to a log, unless somebody else wrote first.
-- Running it twice changes nothing more: the receipt remembers the first run.
-- Reply: the new revision, or 0 if the caller must read again.
-- It runs in a full Redis too, which is when an operator most needs to close or reset a room.
local add_events = require("events")

local catalog, log, receipt = KEYS[1], KEYS[2], KEYS[3]
local expected, highest_seen = ARGV[1], tonumber(ARGV[2])
---@type table<string, string> an empty value deletes its field
local fields = cjson.decode(ARGV[3])
local first_event = 4

local done = redis.call("GET", receipt)
if done then
  return tonumber(done)
end
if (redis.call("HGET", catalog, "revision") or "0") ~= expected then
  return 0
end

-- By the clock, so that revisions go on rising after Redis has lost its data.
local time = redis.call("TIME")
local revision = math.max(highest_seen + 1, time[1] * 1000 + math.floor(time[2] / 1000))
redis.call("HSET", catalog, "revision", revision)
for field, value in pairs(fields) do
  if value == "" then
    redis.call("HDEL", catalog, field)
  else
    redis.call("HSET", catalog, field, value)
  end
end
add_events(log, first_event)
redis.call("SET", receipt, revision, "EX", 30)
return revision
