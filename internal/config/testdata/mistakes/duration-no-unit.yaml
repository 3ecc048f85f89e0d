rooms:
  sale:
    rate: 5/s
    session: 300
# want: 4: rooms.sale.session is "300", which has no unit; write 300s, 300m or 300h
