rooms:
  sale:
    rate: 5/s
    lanes: {Default: 2}
# want: 4: rooms.sale.lanes.Default would not be the default lane; write default, in lower case
