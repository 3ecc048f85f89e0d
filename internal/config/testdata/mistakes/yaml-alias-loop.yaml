rooms: &all
  sale: *all
# want: 2: values are nested over 32 deep; look for a stray bracket, or an alias inside its own anchor
