rooms:
  sale:
    rate: 5/s
    lanes: {vip: 0}
# want: 4: rooms.sale.lanes.vip is "0", which is not a usable weight; write a number from 0.001 to 1000
