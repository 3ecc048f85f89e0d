rooms:
  sale:
    rate: 5/fortnight
# want: 3: rooms.sale.rate is "5/fortnight", which has no usable period; write 5/s, 5/m, 5/h, 5/d or 5/30s
