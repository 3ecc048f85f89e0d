alerts:
  disable: [hotkey]
  refusals: 25
  traffic_spike: 1
  channels:
    a: {type: teams, url: "https://chat.example/s3cret"}
    b: {type: slack, url: hooks.example/s3cret}
    c: {type: wecom, url: "https://chat.example/s3cret", secret: s3cret}
    d: {type: webhook, keyword: shop, severity: high}
    e: {type: feishu, url: "${ADMIT_TEST_UNSET}"}
# want: 2: alerts.disable[0] is "hotkey", which is unknown; did you mean hot_key?
# want: 3: alerts.refusals is "25", which has no percent sign; write 25%
# want: 4: alerts.traffic_spike is "1", which is not above 1; write how many times the norm is too much, such as 5
# want: 6: alerts.channels.a.type is "teams", which is unknown; choose from webhook, slack, feishu, dingtalk, wecom
# want: 7: alerts.channels.b.url is not a web address; write it like http://127.0.0.1:9000 or https://example.com
# want: 8: alerts.channels.c.secret is not used: only feishu and dingtalk sign their messages; remove it
# want: 8: alerts.channels.c.url is also that of a, and the two would overrun the bot's rate; keep one channel
# want: 9: alerts.channels.d.keyword is "shop", which is for chat bots; remove it
# want: 9: alerts.channels.d.severity is "high", which is unknown; choose from warning, critical
# want: 9: alerts.channels.d.url is missing; give the address of the bot or the receiver
# want: 10: alerts.channels.e.url needs the environment variable ADMIT_TEST_UNSET; set it where admit runs
