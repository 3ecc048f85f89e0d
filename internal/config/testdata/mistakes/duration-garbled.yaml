rooms:
  sale:
    rate: 5/s
    session: a while
# want: 4: rooms.sale.session is "a while", which is not a span of time; write 500ms, 30s, 5m, 1h30m or 7d
