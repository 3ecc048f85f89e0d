rooms:
  sale:
    rate: 0/s
# want: 3: rooms.sale.rate is "0/s", which lets nobody in; write a count above zero (paused: true stops a room)
