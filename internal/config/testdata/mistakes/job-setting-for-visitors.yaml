rooms:
  sale:
    rate: 5/s
    max_bytes: 1GB
# want: 4: rooms.sale.max_bytes is "1GB", which is for jobs, and a room with no upstream holds visitors; remove it, or add an upstream
