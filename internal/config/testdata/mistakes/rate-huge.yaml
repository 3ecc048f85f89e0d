rooms:
  sale:
    rate: 2000000/ms
# want: 3: rooms.sale.rate is "2000000/ms", which is over a billion a second; write a lower rate
