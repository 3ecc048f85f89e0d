rooms:
  sale:
    rate: 5/s
    upstream: http://127.0.0.1:9000
# want: 4: rooms.sale.upstream must hold keys with values; write each as key: value, indented under it
