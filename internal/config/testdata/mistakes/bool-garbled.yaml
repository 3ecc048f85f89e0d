rooms:
  sale:
    rate: 5/s
    public: maybe
# want: 4: rooms.sale.public is "maybe", which is neither true nor false; write one of those
