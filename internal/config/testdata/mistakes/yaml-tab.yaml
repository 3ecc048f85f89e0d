rooms:
	sale: {rate: 5/s}
# want: 2: this is not valid YAML (found character '	' that cannot start any token); indent with spaces, and put quotes around a value that holds : # { or [
