rooms:
  sale:
    rate: 5/s
    upstream:
      url: http://127.0.0.1:90000
# want: 5: rooms.sale.upstream.url is "http://127.0.0.1:90000", which has no valid port; write one up to 65535
