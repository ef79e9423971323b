route:
  # Change this to `discord` once its URL is filled in. Until then alerts show only on
  # Alertmanager's own page, and nothing leaves the machine.
  receiver: nobody
  group_by: [alertname, detector]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h

templates:
  - discord.tmpl

receivers:
  - name: nobody
  - name: discord
    discord_configs:
      - webhook_url: https://discord.invalid/your-webhook-url
        title: '{{ template "q2sentry.title" . }}'
        message: '{{ template "q2sentry.message" . }}'
