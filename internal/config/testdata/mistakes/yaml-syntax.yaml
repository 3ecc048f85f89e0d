rooms:
  sale: {rate: 5/s
# want: 2: this is not valid YAML (could not find flow mapping end token '}'); indent with spaces, and put quotes around a value that holds : # { or [
