rooms:
  texts: {rate: 5/s, spend: sms, upstream: {url: "http://127.0.0.1:9000"}}
limits:
  sms: {rules: [{key: ip, rate: 5/m}]}
# want: 2: rooms.texts.spend is "sms", which counts by ip, a key that the room cannot give; count by one of subject, room
