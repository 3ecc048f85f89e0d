max_sockets: 1
---
max_sockets: 2
# want: 3: a second document starts here; remove the --- line above it
