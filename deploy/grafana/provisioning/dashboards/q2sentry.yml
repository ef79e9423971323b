apiVersion: 1
providers:
  - name: q2sentry
    options:
      path: /etc/grafana/dashboards
