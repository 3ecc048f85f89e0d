# Every node reports the same admit_room_* and admit_limit_* figures, which are the cluster's: take
# their max, never their sum. The other figures are each process's own, and add up.
groups:
  - name: admit
    rules:
      - record: job_limit:admit_refused:rate2m
        expr: max by (job, limit) (rate(admit_limit_refused_total[2m]))
      - record: job_limit:admit_calls:rate2m
        expr: max by (job, limit) (rate(admit_limit_allowed_total[2m])) + job_limit:admit_refused:rate2m
      - record: job_room:admit_refused:rate2m
        expr: max by (job, room) (rate(admit_room_refused_total[2m]))
      - record: job_room:admit_arrivals:rate2m
        expr: max by (job, room) (rate(admit_room_joined_total[2m])) + job_room:admit_refused:rate2m

      - alert: AdmitDown
        expr: up{job=~"admit.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer scrapes"}

      - alert: AdmitRedisDown
        expr: admit_redis_up == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach Redis"}

      - alert: AdmitQuotaLow
        expr: max by (job, limit, rule) (admit_limit_quota_remaining / admit_limit_quota) < 0.2
        labels: {severity: warning}
        annotations: {summary: "Under a fifth of the quota {{ $labels.rule }} of {{ $labels.limit }} is left"}

      - alert: AdmitQuotaSpent
        expr: max by (job, limit, rule) (admit_limit_quota_remaining) == 0
        labels: {severity: critical}
        annotations: {summary: "The quota {{ $labels.rule }} of {{ $labels.limit }} is used up"}

      - alert: AdmitLimitRefusing
        expr: |
          job_limit:admit_refused:rate2m / job_limit:admit_calls:rate2m > 0.25
          and job_limit:admit_calls:rate2m * 60 >= 100
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.limit }} refuses over a quarter of its calls"}

      - alert: AdmitRoomRefusing
        expr: |
          job_room:admit_refused:rate2m / job_room:admit_arrivals:rate2m > 0.25
          and job_room:admit_arrivals:rate2m * 60 >= 100
          unless on (job, room) admit_room_state{state=~"closed|sold_out"}
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.room }} turns away over a quarter of those who come"}

      - alert: AdmitHotKey
        expr: |
          max by (job, limit) (admit_limit_heaviest_key_ratio) > 0.7
          and job_limit:admit_calls:rate2m * 60 >= 100
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "One caller makes over 70% of the calls of {{ $labels.limit }}"}

      - alert: AdmitTrafficSpike
        expr: |
          (
            job_limit:admit_calls:rate2m > 5 * avg_over_time(job_limit:admit_calls:rate2m[30m] offset 5m)
            or job_room:admit_arrivals:rate2m > 5 * avg_over_time(job_room:admit_arrivals:rate2m[30m] offset 5m)
          ) * 60 >= 100
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.limit }}{{ $labels.room }} has over five times its usual traffic"}

      - alert: AdmitUpstreamErrors
        expr: |
          max by (job, room) (rate(admit_room_upstream_errors_total[2m]))
          / max by (job, room) (rate(admit_room_upstream_calls_total[2m])) > 0.1
          and max by (job, room) (rate(admit_room_upstream_errors_total[2m])) * 60 >= 5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of the calls to the backend of {{ $labels.room }} fail"}

      # Over a quarter of a minute's answers or, in a slow room, all of ten minutes'.
      - alert: AdmitUpstreamDenied
        expr: |
          max by (job, room) (
            increase(admit_room_upstream_denied_total[1m]) >= 3
            and increase(admit_room_upstream_denied_total[1m]) > sum without (class) (increase(admit_room_upstream_answers_total[1m])) / 4
            or increase(admit_room_upstream_denied_total[10m]) >= 1.9
            and increase(admit_room_upstream_denied_total[10m]) >= sum without (class) (increase(admit_room_upstream_answers_total[10m]))
          )
        labels: {severity: critical}
        annotations: {summary: "The upstream of {{ $labels.room }} answers 401 or 403; check its key"}

      - alert: AdmitBreakerOpen
        expr: max by (job, room) (max_over_time(admit_room_breaker_open[1m])) == 1
        labels: {severity: critical}
        annotations: {summary: "The circuit breaker of {{ $labels.room }} is open"}

      # Jobs may wait for their subject, or for a quota, unless it is a full cap that stops them.
      - alert: AdmitStalled
        expr: |
          (
            max by (job, room) (admit_room_waiting - admit_room_away) > 0
            or max by (job, room) (admit_room_scheduled) > 0 and on (job, room) admit_room_state{state="no_worker"}
          )
          and max by (job, room) (rate(admit_room_admitted_total[1m])) == 0
          and max by (job, room) (admit_room_rate) * 120 >= 3
          unless on (job, room) admit_room_state{state=~"paused|early|closed|sold_out|per_subject"}
          unless on (job, room) (admit_room_state{state="quota"} unless on (job, room) admit_room_active >= admit_room_max_active)
          unless on (job, room) (
            admit_room_backlogged >= admit_room_waiting - admit_room_away and on (job, room) admit_room_state{state="open"}
          )
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "People wait in {{ $labels.room }} and nobody enters"}

      - alert: AdmitScaleOut
        expr: |
          max by (job, room) (increase(admit_room_breaker_trips_total[1m])) >= 3
          or (
            max by (job, room) (min_over_time(admit_room_estimated_wait_seconds[2m])) > 60
            or max by (job, room) (max_over_time(admit_room_rate[2m]) < admit_room_set_rate and admit_room_waiting > 0)
          )
          unless on (job, room) admit_room_state{state=~"paused|early|closed|sold_out|quota|per_subject"}
          unless on (job, room) admit_room_bottleneck{cause="per_subject"}
        labels: {severity: warning}
        annotations: {summary: "The backend of {{ $labels.room }} cannot meet the demand"}

      - alert: AdmitCallbacksFailing
        expr: sum by (job) (increase(admit_callback_attempts_total{outcome="failed"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Callbacks have been given up"}

      - alert: AdmitAlertsUndelivered
        expr: |
          sum by (job, channel) (increase(admit_alert_messages_total{outcome="failed"}[10m])) > 0
          unless sum by (job, channel) (increase(admit_alert_messages_total{outcome="delivered"}[10m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Alerts do not reach the channel {{ $labels.channel }}"}
