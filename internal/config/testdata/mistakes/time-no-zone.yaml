rooms:
  sale:
    rate: 5/s
    opens_at: 2027-03-05 10:00
# want: 4: rooms.sale.opens_at is "2027-03-05 10:00", which has no time zone; add Z for UTC, or an offset such as +08:00
