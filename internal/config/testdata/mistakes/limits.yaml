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
# want: 2: limits.empty.on_outage is "open", which is unknown; choose from local, allow, deny
# want: 2: limits.empty.rules is missing; list at least one, such as {key: ip, rate: 5/m}
# want: 5: limits.rules.rules[0].rate is missing; write one such as 5/m, or a quota such as 10000/day
# want: 6: limits.rules.rules[1].rate is "5/m", which does not go with a quota; remove it, or make it a rule of its own
# want: 7: limits.rules.rules[2].quota is "5/m", which has no calendar period; write /hour, /day, /week or /month, or use rate for any other
# want: 8: limits.rules.rules[3].quota is "1.5/day", which has no usable count; write a whole number above zero, of at most 15 digits
# want: 9: limits.rules.rules[4].timezone is "Local", which is not a time zone; write an IANA name with its capitals, such as Asia/Shanghai or UTC
# want: 10: limits.rules.rules[5].timezone is "UTC", which is for a quota; remove it
# want: 11: limits.rules.rules[6].algorithm is "sliding", which is unknown; choose from token_bucket, leaky_bucket, fixed_window, sliding_window, sliding_log
# want: 12: limits.rules.rules[7].burst is "0", which is not above zero; raise it, or leave the key out
# want: 13: limits.rules.rules[8].burst is "9", which is for a bucket, and a fixed_window allows its rate's count at once; remove it, or use token_bucket
# want: 14: limits.rules.rules[9].burst is "9999", which would take over ten years to refill; lower it, or raise the rate
# want: 15: limits.rules.rules[10].optional is "true", which is for a rule with a key; add one, or remove it
# want: 16: limits.rules.rules[11].tiers.gold.burst is "2", which cannot change a quota; write quota instead
# want: 16: limits.rules.rules[11].tiers.vip.quota is "9/week", which is not by the day, as its rule is; write a count per day
# want: 17: limits.rules.rules[12].tiers.gold.burst is "0", which is not above zero; raise it, or leave the key out
# want: 17: limits.rules.rules[12].tiers.vip.quota is "9/week", which cannot change a rate; write rate instead
# want: 18: limits.rules.rules[13] is called "l-1m", as an earlier rule is; give it a name of its own
# want: 19: limits.rules.rules[14].key has an unusable name; use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit
# want: 23: limits.overrides.overrides.device is not the key of any rule; add a rule that counts it
# want: 25: limits.overrides.overrides.ip.office is not an address or a range; write it like 192.0.2.7 or 10.0.0.0/8
# want: 27: limits.overrides.overrides.ip."2001:db8::2" is the same caller as "2001:db8::1"; keep one
# want: 29: limits.overrides.overrides.user.a.rate is "9/s", which could mean any of user-1h, user-1s; write it under rules, by the rule's name
# want: 30: limits.overrides.overrides.user.b.tier is "vip", which is not a tier of any rule with this key; add it under the rule's tiers
# want: 31: limits.overrides.overrides.user.c.rules.user-1m is not a rule with this key; did you mean user-1h?
