rooms:
  sale:
    rate: 5/s
    burst: 1.5
# want: 4: rooms.sale.burst is "1.5", which is not a whole number; round it
