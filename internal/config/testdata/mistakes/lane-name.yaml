rooms:
  sale:
    rate: 5/s
    lanes: {a/b: 2}
# want: 4: rooms.sale.lanes."a/b" has an unusable name; use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit
