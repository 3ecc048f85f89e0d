rooms:
  sale:
    rate: 0.00001/d
# want: 3: rooms.sale.rate is "0.00001/d", which is under one in ten years; write a higher rate
