rooms:
  sale:
    rate: 5/s
    upsteam: {url: 'http://127.0.0.1:9000'}
    max_bytes: 1GB
# want: 4: rooms.sale.upsteam is not a setting; did you mean upstream?
