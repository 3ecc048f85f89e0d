rooms:
  sale:
    rate: 5/s
    upstream:
      url: 127.0.0.1:9000
# want: 5: rooms.sale.upstream.url is "127.0.0.1:9000", which is not a web address; write it like http://127.0.0.1:9000 or https://example.com
