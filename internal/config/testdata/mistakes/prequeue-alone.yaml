rooms:
  sale:
    rate: 5/s
    prequeue: 10m
# want: 4: rooms.sale.prequeue is "10m", which counts back from opens_at, and there is none; add opens_at, or remove it
