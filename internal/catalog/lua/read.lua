#!lua flags=no-writes
-- Reads the catalog, unless the caller has this revision already.
-- Reply: its fields and values in turn (none if there is no catalog), or false if nothing changed.
local catalog = KEYS[1]
local known = ARGV[1]

if (redis.call("HGET", catalog, "revision") or "0") == known then
  return false
end
return redis.call("HGETALL", catalog)
