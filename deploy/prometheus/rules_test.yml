# promtool test rules rules_test.yml
# Each case lists all that fires, so it also shows that the other rules keep quiet.
rule_files: [rules.yml]
evaluation_interval: 15s

tests:
  - name: two nodes report one cluster, which is not counted twice
    interval: 15s
    input_series:
      - {series: 'admit_limit_allowed_total{job="admit", instance="a", limit="few"}', values: 0+0x40}
      - {series: 'admit_limit_allowed_total{job="admit", instance="b", limit="few"}', values: 0+0x40}
      - {series: 'admit_limit_refused_total{job="admit", instance="a", limit="few"}', values: 0+15x40}
      - {series: 'admit_limit_refused_total{job="admit", instance="b", limit="few"}', values: 0+15x40}
      - {series: 'admit_limit_quota{job="admit", instance="a", limit="sms", rule="day"}', values: 100x40}
      - {series: 'admit_limit_quota{job="admit", instance="b", limit="sms", rule="day"}', values: 100x40}
      - {series: 'admit_limit_quota_remaining{job="admit", instance="a", limit="sms", rule="day"}', values: 19x20 0x20}
      - {series: 'admit_limit_quota_remaining{job="admit", instance="b", limit="sms", rule="day"}', values: 19x20 0x20}
    alert_rule_test:
      - eval_time: 4m
        alertname: AdmitQuotaLow
        exp_alerts:
          - exp_labels: {job: admit, limit: sms, rule: day, severity: warning}
            exp_annotations: {summary: Under a fifth of the quota day of sms is left}
    promql_expr_test:
      - expr: job_limit:admit_calls:rate2m
        eval_time: 9m
        exp_samples: [{labels: 'job_limit:admit_calls:rate2m{job="admit", limit="few"}', value: 1}]
      - expr: &firing count by (alertname, room, limit) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="AdmitQuotaLow", limit="sms"}', value: 1}
          - {labels: '{alertname="AdmitQuotaSpent", limit="sms"}', value: 1}

  - name: one caller floods a limit
    interval: 15s
    input_series:
      - {series: 'admit_limit_allowed_total{job="admit", limit="login"}', values: 0+30x200}
      - {series: 'admit_limit_refused_total{job="admit", limit="login"}', values: 0x160 600+600x39}
      - {series: 'admit_limit_heaviest_key_ratio{job="admit", limit="login"}', values: 0.1x160 0.95x39}
    promql_expr_test:
      - {expr: *firing, eval_time: 39m, exp_samples: []}
      - expr: *firing
        eval_time: 44m
        exp_samples:
          - {labels: '{alertname="AdmitHotKey", limit="login"}', value: 1}
          - {labels: '{alertname="AdmitLimitRefusing", limit="login"}', value: 1}
          - {labels: '{alertname="AdmitTrafficSpike", limit="login"}', value: 1}

  - name: an upstream fails
    interval: 15s
    input_series:
      - {series: 'admit_room_upstream_calls_total{job="admit", room="orders"}', values: 0+100x40}
      - {series: 'admit_room_upstream_errors_total{job="admit", room="orders"}', values: 0+20x40}
      - {series: 'admit_room_breaker_open{job="admit", room="orders"}', values: 0x17 1 0x20}
      - {series: 'admit_room_breaker_trips_total{job="admit", room="orders"}', values: 0+1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AdmitBreakerOpen", room="orders"}', value: 1}
          - {labels: '{alertname="AdmitScaleOut", room="orders"}', value: 1}
          - {labels: '{alertname="AdmitUpstreamErrors", room="orders"}', value: 1}

  - name: a stuck or full room fires, and a paused or sold-out one does not
    interval: 15s
    input_series:
      - {series: 'admit_room_waiting{job="admit", room="stuck"}', values: 9x40}
      - {series: 'admit_room_away{job="admit", room="stuck"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="stuck"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="stuck"}', values: 7x40}
      - {series: 'admit_room_waiting{job="admit", room="paused"}', values: 9x40}
      - {series: 'admit_room_away{job="admit", room="paused"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="paused"}', values: 5x40}
      - {series: 'admit_room_set_rate{job="admit", room="paused"}', values: 20x40}
      - {series: 'admit_room_admitted_total{job="admit", room="paused"}', values: 7x40}
      - {series: 'admit_room_state{job="admit", room="paused", state="paused"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="slowed"}', values: 9x40}
      - {series: 'admit_room_rate{job="admit", room="slowed"}', values: 5x40}
      - {series: 'admit_room_set_rate{job="admit", room="slowed"}', values: 20x40}
      - {series: 'admit_room_estimated_wait_seconds{job="admit", room="full"}', values: 600x40}
      - {series: 'admit_room_joined_total{job="admit", room="full"}', values: 0+30x40}
      - {series: 'admit_room_refused_total{job="admit", room="full"}', values: 0+30x40}
      - {series: 'admit_room_joined_total{job="admit", room="over"}', values: 0x40}
      - {series: 'admit_room_refused_total{job="admit", room="over"}', values: 0+90x40}
      - {series: 'admit_room_state{job="admit", room="over", state="sold_out"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AdmitRoomRefusing", room="full"}', value: 1}
          - {labels: '{alertname="AdmitScaleOut", room="full"}', value: 1}
          - {labels: '{alertname="AdmitScaleOut", room="slowed"}', value: 1}
          - {labels: '{alertname="AdmitStalled", room="stuck"}', value: 1}

  - name: processes in trouble
    interval: 15s
    input_series:
      - {series: 'up{job="admit", instance="a"}', values: 0x40}
      - {series: 'up{job="other", instance="c"}', values: 0x40}
      - {series: 'admit_redis_up{job="admit", instance="b"}', values: 0x40}
      - {series: 'admit_callback_attempts_total{job="admit", outcome="failed"}', values: 0 1x39}
      - {series: 'admit_alert_messages_total{job="admit", channel="ops", outcome="failed"}', values: 0 1x39}
      - {series: 'admit_alert_messages_total{job="admit", channel="ops", outcome="delivered"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AdmitAlertsUndelivered"}', value: 1}
          - {labels: '{alertname="AdmitCallbacksFailing"}', value: 1}
          - {labels: '{alertname="AdmitDown"}', value: 1}
          - {labels: '{alertname="AdmitRedisDown"}', value: 1}
