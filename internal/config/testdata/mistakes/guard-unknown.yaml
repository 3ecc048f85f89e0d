rooms:
  sale:
    rate: 5/s
    guard: login
# want: 4: rooms.sale.guard is "login", which names no limit; define it under limits
