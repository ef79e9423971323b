# Everything shares the host's network and listens on loopback only. The plugin's default address
# then works, and the files here are, but for one, the same that a plain install uses.
name: q2sentry

x-service: &service
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  q2sentry:
    <<: *service
    build: ..
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 60s
    environment:
      Q2SENTRY_LISTEN: 127.0.0.1:27970
      Q2SENTRY_HTTP: 127.0.0.1:9970
    # Prometheus runs as another user, so it gets a copy of the read token and no other secret.
    init: true
    entrypoint:
      - sh
      - -c
      - |
        token="$$Q2SENTRY_STATE_DIR/read.token"
        (until [ -s "$$token" ]; do sleep 1; done; install -m 644 "$$token" /run/q2sentry/) &
        exec q2sentry "$$@"
      - sh
    command: [serve]
    volumes: ["state:/var/lib/q2sentry", "read-token:/run/q2sentry"]

  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.0
    depends_on: [q2sentry]
    command:
      - --config.file=/etc/prometheus/compose.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - read-token:/run/q2sentry:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.27.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=127.0.0.1:9093
      - --cluster.listen-address=
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  grafana:
    <<: *service
    image: grafana/grafana:11.1.0
    # Every user of the host can reach Grafana, so its admin starts with a random password.
    entrypoint:
      - sh
      - -ec
      - |
        file="$$GF_SECURITY_ADMIN_PASSWORD__FILE"
        [ -s "$$file" ] || (umask 077; head -c 24 /dev/urandom | base64 > "$$file")
        exec /run.sh
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD__FILE: /var/lib/grafana/admin.password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      # One by one: Grafana expects its other provisioning folders to be there too.
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  state:
  read-token:
  prometheus:
  alertmanager:
  grafana:
