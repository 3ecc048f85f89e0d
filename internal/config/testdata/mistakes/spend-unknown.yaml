rooms:
  sale:
    rate: 5/s
    upstream: {url: 'http://127.0.0.1:9000'}
    spend: sms
# want: 5: rooms.sale.spend is "sms", which names no limit; define it under limits
