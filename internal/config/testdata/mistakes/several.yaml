max_sockets: 0
rooms:
  sale:
    rate: 5
    sesion: 1m
  other:
# want: 1: max_sockets is "0", which is not above zero; raise it, or leave the key out to get 20000
# want: 4: rooms.sale.rate is "5", which has no period; write 5/s, 5/m or 5/h
# want: 5: rooms.sale.sesion is not a setting; did you mean session?
# want: 6: rooms.other.rate is missing; say how fast the line drains, such as rate: 20/s
