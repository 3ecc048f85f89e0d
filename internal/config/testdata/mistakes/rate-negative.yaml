rooms:
  sale:
    rate: -5/s
# want: 3: rooms.sale.rate is "-5/s", which is not a rate; write a count above zero and a period, such as 20/s, 1000/h or 10/30s
