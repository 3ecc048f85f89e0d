allowed_origins: ['https://shop.example/cart']
# want: 1: allowed_origins[0] is "https://shop.example/cart", which is more than an origin; write https://shop.example
