-- Scripts run inside Redis, whose Lua is 5.1. internal/store resolves `require`.
std = "lua51"
max_line_length = 130
read_globals = { "redis", "KEYS", "ARGV", "cjson", "cmsgpack", "struct", "bit" }
