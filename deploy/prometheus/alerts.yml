groups:
  - name: q2sentry-players
    rules:
      # The value is the case's number, or 0 in the moment before the case is opened.
      - alert: Q2sentryBotFlagged
        expr: q2sentry_player_alert_case_id{kind="movement"}
        labels:
          severity: warning
          # A new case in the same slot is a new alert, and is notified again.
          case: &case '{{ $value | printf "%.0f" }}'
        annotations:
          summary: "The player in slot {{ $labels.slot }} on {{ $labels.server }} moves like a bot (detector: {{ $labels.detector }})."
          evidence: &evidence >-
            {{- $base := print "http://" $labels.instance }}
            {{- range printf "q2sentry_info{instance=%q}" $labels.instance | query }}
            {{- with label "external_url" . }}{{ $base = . }}{{ end }}{{ end }}
            {{- $base }}/cases{{ if gt $value 0.0 }}/{{ $value | printf "%.0f" }}{{ end }}
          runbook: Open the evidence, then kick, confirm or dismiss.

      - alert: Q2sentryAimFinding
        expr: q2sentry_player_alert_case_id{kind="aim"}
        labels:
          severity: info
          case: *case
        annotations:
          summary: "The player in slot {{ $labels.slot }} on {{ $labels.server }} has a finding (detector: {{ $labels.detector }})."
          evidence: *evidence
          runbook: This is advisory. Read the examples, and watch the player before you act.

      - alert: Q2sentryWatchedPlayer
        expr: q2sentry_server_watched_players > 0
        labels:
          severity: info
        annotations:
          summary: "Somebody on {{ $labels.server }} has the name or address of a watched player."
          runbook: This accuses nobody. The players page shows who it is.

      - alert: Q2sentryAutomaticKickingHalted
        expr: q2sentry_server_automatic_kicking_halted == 1
        labels:
          severity: critical
        annotations:
          summary: "Most players on {{ $labels.server }}, or on a server that it may have been, were flagged at once, so automatic kicking has stopped there."
          runbook: Suspect the model before the players. Review the cases, then resume on the players page.

  - name: q2sentry-health
    rules:
      - alert: Q2sentrySidecarDown
        expr: up{job="q2sentry"} == 0 or absent(up{job="q2sentry"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The sidecar at {{ $labels.instance }} cannot be scraped."
          runbook: Run `q2sentry doctor`. If the sidecar is running, give Prometheus a fresh copy of its read.token.

      - alert: Q2sentryPluginSilent
        expr: q2sentry_server_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The plugin on {{ $labels.server }} is silent, so nobody there is watched."
          runbook: Check that the server is running, and type `sv q2sentry` on its console.

      - alert: Q2sentryNoServers
        expr: q2sentry_servers_up == 0 unless on (job, instance) q2sentry_server_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No game server feeds the sidecar at {{ $labels.instance }}."
          runbook: Run `q2sentry doctor` on its host.

      - alert: Q2sentryFeedLoss
        expr: |
          rate(q2sentry_server_datagrams_lost_total[5m])
            / (rate(q2sentry_server_datagrams_lost_total[5m]) + rate(q2sentry_server_datagrams_received_total[5m]))
            > 0.1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the feed from {{ $labels.server }} is lost."
          runbook: Verdicts come later, or not at all. Run the sidecar on the game server's host.

      - alert: Q2sentryWrongKey
        expr: increase(q2sentry_datagrams_dropped_total{reason="forged"}[2m]) > 10
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The sidecar at {{ $labels.instance }} gets datagrams signed with the wrong key."
          runbook: "`q2sentry status` names the sender. Run `q2sentry plugin install` there with this sidecar's key."

      - alert: Q2sentryUnsupportedMod
        expr: q2sentry_server_observing == 0 and q2sentry_server_up == 1
        labels:
          severity: warning
        annotations:
          summary: "The plugin cannot read the mod on {{ $labels.server }}, so nobody there is watched."
          runbook: The game is unharmed. The plugin reads game APIs 3, 4 and 3302, and docs/install.md lists the mods that work.

      - alert: Q2sentryBlind
        expr: q2sentry_server_blind == 1
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.server }} is feeding, but
            {{ if eq $labels.cause "nobody_in_play" }}nobody is ever in play, so the plugin may misread the mod.{{ end }}
            {{- if eq $labels.cause "sample_rate" }}not ten samples for each second of play.{{ end }}
            {{- if eq $labels.cause "no_hits" }}has kills and no hits, so the plugin may not know the mod's weapons.{{ end }}
          runbook: A quiet players page means nothing there. `q2sentry doctor` says what to do.

      - alert: Q2sentryWrongVersion
        expr: increase(q2sentry_datagrams_dropped_total{reason="wrong_version"}[2m]) > 10
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A plugin speaks a wire version that the sidecar at {{ $labels.instance }} cannot read."
          runbook: Upgrade the sidecar before its plugins.

      - alert: Q2sentryOverload
        expr: sum by (job, instance) (increase(q2sentry_datagrams_dropped_total{reason=~"queue_full|kernel"}[1m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "The sidecar at {{ $labels.instance }} is overloaded, and drops datagrams."
          runbook: Give it a free core, raise net.core.rmem_max, or move servers to a second sidecar.

      - alert: Q2sentryLimitReached
        expr: |
          increase(q2sentry_players_refused_total[5m]) > 0
            or increase(q2sentry_datagrams_dropped_total{reason="too_many_servers"}[5m]) > 0
            or increase(q2sentry_hit_contexts_evicted_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The sidecar at {{ $labels.instance }} has no room for servers, players or hit contexts past its limits."
          runbook: Raise limits.servers, limits.players or limits.hit_contexts. `q2sentry status` says which.

      # Whoever reads this is not the refused scraper, and any stranger can pose as one.
      - alert: Q2sentryDegraded
        expr: q2sentry_degraded{part!="scrapes"} == 1 or increase(q2sentry_internal_errors_total[10m]) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The sidecar at {{ $labels.instance }} has a problem with its {{ or $labels.part \"own code\" }}."
          runbook: Detection goes on. `q2sentry status` and the log name the cause.
