rooms:
  sms:
    rate: 5/s
    keep_failed: 7
    per_subject:
      rate: 2
      overrides: {acme: {max_active: 0}}
    upstream:
      url: http://127.0.0.1:9000
      retry_on: [503]
      fail_on: [200, 503]
      usage: header:X-Cost
  llm:
    rate: 5/s
    upstream: {url: "http://127.0.0.1:9000", usage: total_tokens}
  sale:
    rate: 5/s
    per_subject: {rate: 1/s}
# want: 4: rooms.sms.keep_failed is "7", which has no unit; write 7s, 7m or 7h
# want: 6: rooms.sms.per_subject.rate is "2", which has no period; write 2/s, 2/m or 2/h
# want: 7: rooms.sms.per_subject.overrides.acme.max_active is "0", which is not above zero; raise it, or leave the key out
# want: 11: rooms.sms.upstream.fail_on[0] is "200", which is not the status of an error; write one from 400 to 599, such as 503
# want: 11: rooms.sms.upstream.fail_on[1] is "503", which is in retry_on too; keep one of the two
# want: 12: rooms.sms.upstream.usage is "header:X-Cost", which settles what spend was charged, and the room has no spend; add one, or remove it
# want: 15: rooms.llm.upstream.usage is "total_tokens", which is no place in an answer; write json:usage.total_tokens or header:X-Cost
# want: 18: rooms.sale.per_subject is for jobs, and a room with no upstream holds visitors; remove it, or add an upstream
