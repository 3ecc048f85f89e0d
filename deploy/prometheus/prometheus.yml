# Scrapes admit with its admin token. Paths are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: admit # one job for each installation; the rules take any name that begins with admit
    authorization:
      credentials_file: admin_token
    static_configs:
      # The admin listener of every front end, and of each worker that has one.
      - targets: ["127.0.0.1:8081"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]
