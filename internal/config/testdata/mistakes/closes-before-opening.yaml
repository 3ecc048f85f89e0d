rooms:
  sale:
    rate: 5/s
    opens_at: 2027-03-05T10:00:00Z
    closes_at: 2027-03-05T10:00:00+08:00
# want: 5: rooms.sale.closes_at is "2027-03-05T10:00:00+08:00", which is not after opens_at; move one of the two
