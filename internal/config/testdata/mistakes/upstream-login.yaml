rooms:
  sale:
    rate: 5/s
    upstream:
      url: http://me:hunter2@127.0.0.1
# want: 5: rooms.sale.upstream.url holds a login, a query or a fragment; keep the host and the path, and send the rest with each job
