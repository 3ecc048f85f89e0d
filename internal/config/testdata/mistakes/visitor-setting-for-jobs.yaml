rooms:
  sale:
    rate: 5/s
    upstream: {url: 'http://127.0.0.1:9000'}
    session: 5m
# want: 5: rooms.sale.session is "5m", which is for visitors, and a room with an upstream holds jobs; remove it
