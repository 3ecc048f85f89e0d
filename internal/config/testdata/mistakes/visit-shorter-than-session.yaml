rooms:
  sale:
    rate: 5/s
    session: 10m
    max_visit: 5m
# want: 5: rooms.sale.max_visit is "5m", which is shorter than the session of 10m; raise it, or shorten the session
