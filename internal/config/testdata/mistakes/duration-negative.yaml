rooms:
  sale:
    rate: 5/s
    max_wait: -1h
# want: 4: rooms.sale.max_wait is "-1h", which is negative; write a span such as 30s
