allowed_origins: ['https://*.shop.example']
# want: 1: allowed_origins[0] is "https://*.shop.example", which has a wildcard; list each site
