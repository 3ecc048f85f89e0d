rooms:
  sale:
    rate: 300
# want: 3: rooms.sale.rate is "300", which has no period; write 300/s, 300/m or 300/h
