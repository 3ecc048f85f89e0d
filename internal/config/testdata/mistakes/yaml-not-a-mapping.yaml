- rooms
# want: 1: the config must hold keys with values; write each as key: value, indented under it
