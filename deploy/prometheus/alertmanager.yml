# Mails every alert, and has PagerDuty ring for the critical ones.
global:
  smtp_smarthost: smtp.example.com:587
  smtp_from: admit@example.com
  smtp_auth_username: admit@example.com
  smtp_auth_password_file: /etc/prometheus/smtp_password

route:
  receiver: mail
  group_by: [alertname, job]
  routes:
    - {matchers: [severity="critical"], receiver: phone, continue: true}
    - {receiver: mail}

inhibit_rules:
  - source_matchers: [alertname="AdmitQuotaSpent"]
    target_matchers: [alertname="AdmitQuotaLow"]
    equal: [job, limit, rule]

receivers:
  - name: mail
    email_configs:
      - {to: ops@example.com, send_resolved: true}
  - name: phone
    pagerduty_configs:
      - routing_key_file: /etc/prometheus/pagerduty_key
