trusted_proxies:
  - 10.0.0.0/8
  - proxy.example
# want: 3: trusted_proxies[1] is "proxy.example", which is not an address or a range; write it like 192.0.2.7 or 10.0.0.0/8
