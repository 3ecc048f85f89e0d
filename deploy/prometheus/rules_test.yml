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

  - name: a key expires, in a busy room and in a slow one, and an odd 403 is no news
    interval: 15s
    input_series:
      - {series: 'admit_room_upstream_answers_total{job="admit", room="busy", class="2xx"}', values: 0+150x16 2400x23}
      - {series: 'admit_room_upstream_answers_total{job="admit", room="busy", class="4xx"}', values: 0x16 150+150x23}
      - {series: 'admit_room_upstream_denied_total{job="admit", room="busy"}', values: 0x16 150+150x23}
      - {series: 'admit_room_upstream_answers_total{job="admit", room="slow", class="2xx"}', values: 0x40}
      - {series: 'admit_room_upstream_answers_total{job="admit", room="slow", class="4xx"}', values: 0x4 1x7 2x7 3x19}
      - {series: 'admit_room_upstream_denied_total{job="admit", room="slow"}', values: 0x4 1x7 2x7 3x19}
      - {series: 'admit_room_upstream_answers_total{job="admit", room="odd", class="2xx"}', values: 0+15x40}
      - {series: 'admit_room_upstream_answers_total{job="admit", room="odd", class="4xx"}', values: 0x17 1x22}
      - {series: 'admit_room_upstream_denied_total{job="admit", room="odd"}', values: 0x17 1x22}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m30s
        exp_samples:
          - {labels: '{alertname="AdmitUpstreamDenied", room="busy"}', value: 1}
          - {labels: '{alertname="AdmitUpstreamDenied", room="slow"}', value: 1}

  - name: jobs that wait as meant are no stall, and those that nothing will move are
    interval: 15s
    input_series:
      - {series: 'admit_room_state{job="admit", room="quota", state="quota"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="quota"}', values: 9x40}
      - {series: 'admit_room_away{job="admit", room="quota"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="quota"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="quota"}', values: 7x40}
      - {series: 'admit_room_estimated_wait_seconds{job="admit", room="quota"}', values: 40000x40}
      - {series: 'admit_room_state{job="admit", room="paced", state="open"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="paced"}', values: 9x40}
      - {series: 'admit_room_away{job="admit", room="paced"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="paced"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="paced"}', values: 7x40}
      - {series: 'admit_room_backlogged{job="admit", room="paced"}', values: 9x40}
      - {series: 'admit_room_estimated_wait_seconds{job="admit", room="paced"}', values: 900x40}
      - {series: 'admit_room_bottleneck{job="admit", room="paced", cause="per_subject"}', values: 1x40}
      - {series: 'admit_room_state{job="admit", room="later", state="open"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="later"}', values: 0x40}
      - {series: 'admit_room_away{job="admit", room="later"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="later"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="later"}', values: 7x40}
      - {series: 'admit_room_scheduled{job="admit", room="later"}', values: 9x40}
      - {series: 'admit_room_state{job="admit", room="workerless", state="no_worker"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="workerless"}', values: 0x40}
      - {series: 'admit_room_away{job="admit", room="workerless"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="workerless"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="workerless"}', values: 7x40}
      - {series: 'admit_room_scheduled{job="admit", room="workerless"}', values: 9x40}
      - {series: 'admit_room_state{job="admit", room="hung", state="quota"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="hung"}', values: 9x40}
      - {series: 'admit_room_away{job="admit", room="hung"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="hung"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="hung"}', values: 7x40}
      - {series: 'admit_room_active{job="admit", room="hung"}', values: 2x40}
      - {series: 'admit_room_max_active{job="admit", room="hung"}', values: 2x40}
      - {series: 'admit_room_state{job="admit", room="down", state="upstream_down"}', values: 1x40}
      - {series: 'admit_room_waiting{job="admit", room="down"}', values: 9x40}
      - {series: 'admit_room_away{job="admit", room="down"}', values: 0x40}
      - {series: 'admit_room_rate{job="admit", room="down"}', values: 5x40}
      - {series: 'admit_room_admitted_total{job="admit", room="down"}', values: 7x40}
      - {series: 'admit_room_backlogged{job="admit", room="down"}', values: 9x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AdmitStalled", room="down"}', value: 1}
          - {labels: '{alertname="AdmitStalled", room="hung"}', value: 1}
          - {labels: '{alertname="AdmitStalled", room="workerless"}', value: 1}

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
