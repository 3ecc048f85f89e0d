rooms:
  sale:
    rate: 5/s
    max_active:
# want: 4: rooms.sale.max_active has no value; give it one, or remove it
