rooms:
  sale:
    rate: 5/s
    max_active: 0
# want: 4: rooms.sale.max_active is "0", which is not above zero; raise it, or leave the key out
