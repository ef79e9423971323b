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
    # A copy of the sidecar's read.token, beside this file:
    #   install -o prometheus -m 400 STATE_DIR/read.token /etc/prometheus/q2sentry-read.token
    authorization:
      credentials_file: q2sentry-read.token
