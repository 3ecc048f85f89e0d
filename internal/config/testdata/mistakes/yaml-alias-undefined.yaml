rooms: *all
# want: 1: a value that starts with * is an alias, and this one has no anchor above it; define it, or put quotes around the value
