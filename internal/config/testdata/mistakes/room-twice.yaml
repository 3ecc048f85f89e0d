rooms:
  sale: {rate: 1/s}
  sale: {rate: 2/s}
# want: 3: rooms.sale is given twice; keep one
