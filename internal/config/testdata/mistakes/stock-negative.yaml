rooms:
  sale:
    rate: 5/s
    stock: -1
# want: 4: rooms.sale.stock is "-1", which is negative; write 0 for sold out, or leave the key out to count nothing
