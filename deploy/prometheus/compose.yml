# As prometheus.yml, with the token where compose.yaml puts it.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  # The rules expect this job name. Add a target for each host's sidecar.
  - job_name: q2sentry
    static_configs:
      - targets: ["127.0.0.1:9970"]
    authorization:
      credentials_file: /run/q2sentry/read.token
