rooms:
  sale:
    rate: 1,000/h
# want: 3: rooms.sale.rate is "1,000/h", which is not a rate; write a count above zero and a period, such as 20/s, 1000/h or 10/30s
