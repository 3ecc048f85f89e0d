rooms:
  a: {rate: 5/s, adaptive: {latency: 1s}}
  b: {rate: 5/s, adaptive: {min: 6/s, room: a}}
  c: {rate: 5/s, adaptive: {min: 1/s, query: up}}
  d: {rate: 5/s, adaptive: {min: 1/s, target: 0.8}}
limits:
  e: {rules: [{rate: 5/s}], adaptive: {min: 1/s}}
  f: {rules: [{rate: 5/s}], adaptive: {min: 1/s, room: nowhere}}
  g: {rules: [{quota: 5/day}], adaptive: {min: 1/s, room: a}}
# want: 2: rooms.a.adaptive.min is missing; give the lowest rate that admit may set, such as 5/s
# want: 3: rooms.b.adaptive.min is "6/s", which is above the rate of 5/s; lower it
# want: 3: rooms.b.adaptive.room is "a", which is for limits; a room follows its own upstream or origin
# want: 4: rooms.c.adaptive.query has no server to ask; add prometheus.url at the top of the file
# want: 4: rooms.c.adaptive.target is missing; give the highest healthy value of the query, such as 0.8
# want: 5: rooms.d.adaptive.target is "0.8", which belongs to a query; add query, or remove it
# want: 7: limits.e.adaptive has no signal; add room, to follow that room's latency and errors, or a query
# want: 8: limits.f.adaptive.room is "nowhere", which names no room; choose from a, b, c, d
# want: 9: limits.g.adaptive has no rate to move, since quotas stay as they are; add a rule with a rate
