rooms:
  sale:
    rate: 5/s
    lanes: {vip: 3}
    fair: subject
# want: 5: rooms.sale.fair is "subject", which cannot be combined with lanes; keep one of the two
