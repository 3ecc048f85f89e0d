rooms:
  sale:
    rate: 5/s
    maxActive: 5
# want: 4: rooms.sale.maxactive is not a setting; did you mean max_active?
