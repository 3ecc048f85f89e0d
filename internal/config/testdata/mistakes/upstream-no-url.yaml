rooms:
  sale:
    rate: 5/s
    upstream:
      timeout: 5s
# want: 4: rooms.sale.upstream.url is missing; say where jobs go, such as url: http://127.0.0.1:9000
