rooms:
  'a{b}': {rate: 1/s}
# want: 2: rooms."a{b}" has an unusable name; use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit
