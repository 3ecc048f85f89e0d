rooms:
  sale:
    rate: 5/s
    Rate: 6/s
# want: 4: rooms.sale.rate is given twice; keep one
