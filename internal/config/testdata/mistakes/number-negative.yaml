rooms:
  sale:
    rate: 5/s
    burst: -1
# want: 4: rooms.sale.burst is "-1", which is not above zero; raise it, or leave the key out to get 1
