rooms:
  sale:
    rate: 5/s
    upstream: {url: 'http://127.0.0.1:9000'}
    max_bytes: 1,5MB
# want: 5: rooms.sale.max_bytes is "1,5MB", which is not a size from 0 to 1000TB; write 512, 64KiB or 1GB
