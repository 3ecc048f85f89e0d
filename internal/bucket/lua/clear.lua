#!lua flags=allow-oom
-- Deletes the counters in KEYS, and tells the channel in ARGV, so that no node goes on refusing them.
for _, key in ipairs(KEYS) do
  redis.call('UNLINK', key)
  redis.call('PUBLISH', ARGV[1], key)
end
return #KEYS
