rooms:
  sale:
    rate: 5/s
    fair: subjects
# want: 4: rooms.sale.fair is "subjects", which is unknown; did you mean subject?
