# The demonstration: a sale in miniature, so that all of it fits in a minute.
rooms:
  sale:
    rate: 40/s
    burst: 10
    max_active: 240
    session: 10s
    absent_after: 3s
    claim_within: 3s
gate:
  origin: http://shop.invalid
  routes:
    - {path: /thanks, room: sale, finish: true}
    - {path: /, room: sale}
