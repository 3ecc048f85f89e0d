max_sockets: !env SOCKETS
# want: 1: admit reads no YAML tags (!) or complex keys (?); remove it, or put quotes around the value
