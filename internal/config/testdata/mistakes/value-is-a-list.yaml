rooms:
  sale:
    rate: 5/s
    burst: [1, 2]
# want: 4: rooms.sale.burst must be a single value; put quotes around text that holds : { or [
