rooms:
  sale:
    rate: 5/s
    keep: 99999d
# want: 4: rooms.sale.keep is "99999d", which is over ten years; write a shorter span
