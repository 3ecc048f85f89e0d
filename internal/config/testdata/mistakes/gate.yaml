rooms:
  sale: {rate: 1/s, require_token: true}
  orders: {rate: 1/s, upstream: {url: "http://127.0.0.1:9000"}}
limits:
  login: {rules: [{key: user, rate: 5/m}]}
gate:
  listen: 8000
  routes:
    - {path: /assets/*, bypass: true}
    - {path: cart, room: sale}
    - {path: /a/../b, room: sael}
    - {path: /orders, room: orders, finish: true}
    - {path: /login, limit: login, keys: {usr: "header:X-User"}}
    - {path: /login, limit: login, keys: {user: X-User}}
    - {path: /free, bypass: true, room: sale}
    - {path: /idle}
    - {path: /, host: "https://shop.example", methods: "GET, POST", room: sale, fallback: {body: busy}}
    - {path: /_admit/auth, bypass: true}
  page:
    color: teal-ish
    logo: https://shop.example/logo.png
    text: {en: {waiting_titel: Hello}, fr: {wait: Attente}}
