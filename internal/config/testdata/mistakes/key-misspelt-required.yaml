rooms:
  sale:
    rte: 5/s
# want: 3: rooms.sale.rte is not a setting; did you mean rate?
