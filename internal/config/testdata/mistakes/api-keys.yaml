rooms:
  sms:
    rate: 1/s
    upstream:
      url: https://sms.example
      keep_host: true
      headers:
        Authorization: Bearer sk-in-the-file
        X-Client: Basic c2VjcmV0
        X-Api-Key: "${SMS_KEY}"
        x-api-key: "${SMS_KEY}"
        X-Region: "${REGION"
        Host: sms.example
limits:
  login: {rules: [{key: ip, rate: 5/m}]}
api_keys:
  billing: {secret: "the-old-value,the-new-value", rooms: ["s*s"], limits: [logins]}
  search: {secret: the-new-value, subject: ""}
gate:
  routes:
    - {path: /a, room: sms, spend_cost: "cookie:tokens"}
    - {path: /b, room: sms, spend_cost: "header:X-Tokens"}
# want: 6: rooms.sms.upstream.keep_host would let a caller choose the site that gets upstream.headers; remove it
# want: 8: rooms.sms.upstream.headers.Authorization looks like a credential, and would be stored in Redis; put it in an environment variable, and write "${NAME}" in its place
# want: 9: rooms.sms.upstream.headers.X-Client looks like a credential, and would be stored in Redis; put it in an environment variable, and write "${NAME}" in its place
# want: 11: rooms.sms.upstream.headers.x-api-key is given twice, in different letter case; keep one
# want: 12: rooms.sms.upstream.headers.X-Region has a broken reference; write ${NAME}, with letters, digits and _ in the name
# want: 13: rooms.sms.upstream.headers.Host is set by admit for each request; remove it
# want: 17: api_keys.billing.limits[0] is "logins", which names no limit; did you mean login?
# want: 17: api_keys.billing.rooms[0] is "s*s", which is no name; write one, or the start of several such as "team-*", or "*" for all
# want: 18: api_keys.search.secret shares a value with api_keys.billing.secret; give each its own
# want: 18: api_keys.search.subject is "", which is not 1 to 256 bytes long; change it, or leave it out to let the caller name any subject
# want: 21: gate.routes[0].spend_cost is "cookie:tokens", which is not a header; write it like header:X-Tokens
# want: 22: gate.routes[1].spend_cost is "header:X-Tokens", which is charged to the room's spend, and it has none; add one, or remove this
