rooms:
  sale:
    rate: 5/s
    opens_at: 05/03/2027
# want: 4: rooms.sale.opens_at is "05/03/2027", which is not a date and time; write it like 2027-03-05T10:00:00+08:00
