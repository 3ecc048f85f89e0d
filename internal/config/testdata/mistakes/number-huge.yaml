rooms:
  sale:
    rate: 5/s
    max_waiting: 1e30
# want: 4: rooms.sale.max_waiting is "1e30", which is too large; write a number of at most 15 digits
