rooms:
  sale:
    rate: 5/s
    hold: 0s
# want: 4: rooms.sale.hold is "0s", which is not above zero; raise it, or leave the key out to get 15m
