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
    # Needed once the sidecar listens beyond loopback or has an external_url. Give Prometheus
    # a copy of read.token that its own user can read.
    # authorization:
    #   credentials_file: /etc/prometheus/q2sentry-read.token
