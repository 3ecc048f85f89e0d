limits:
  empty: {on_outage: open}
  rules:
    rules:
      - {key: a}
      - {key: b, rate: 5/m, quota: 5/day}
      - {key: c, quota: 5/m}
      - {key: d, quota: 1.5/day}
      - {key: e, quota: 5/day, timezone: Local}
      - {key: f, rate: 5/m, timezone: UTC}
      - {key: g, rate: 5/m, algorithm: sliding}
      - {key: h, rate: 5/m, burst: 0}
      - {key: i, rate: 5/m, burst: 9, algorithm: fixed_window}
      - {key: j, rate: 1/d, burst: 9999}
      - {rate: 5/m, optional: true}
      - {key: k, quota: 5/day, tiers: {vip: {quota: 9/week}, gold: {burst: 2}}}
      - {key: l, rate: 5/m, tiers: {vip: {quota: 9/week}, gold: {burst: 0}}}
      - {key: l, rate: 9/m}
      - {key: "{m}", rate: 9/m}
  overrides:
    rules: [{key: ip, rate: 5/m}, {key: user, rate: 5/s}, {key: user, rate: 50/h}]
    overrides:
      device: {x: {block: true}}
      ip:
        office: {exempt: true}
        2001:db8::1: {block: true}
        2001:db8::2: {exempt: true}
      user:
        a: {rate: 9/s}
        b: {tier: vip}
        c: {rules: {user-1m: {burst: 2}}}
