rooms:
  sale:
    rate: 5/s
    max_waiting: 100,000
# want: 4: rooms.sale.max_waiting is "100,000", which is not a number; write digits, with no commas or units
