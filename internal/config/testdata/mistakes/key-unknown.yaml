callbacks:
  colour: blue
# want: 2: callbacks.colour is not a setting; choose from allow
