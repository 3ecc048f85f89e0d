rooms:
  sale:
    burst: 2
# want: 2: rooms.sale.rate is missing; say how fast the line drains, such as rate: 20/s
