# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a flag links to its own case, and resolves when the player leaves
    interval: 15s
    input_series:
      - series: 'q2sentry_player_alert_case_id{job="q2sentry",instance="host:9970",server="duel",slot="3",kind="movement",detector="loop"}'
        values: _ 0 7 7 1800000001 stale
    alert_rule_test:
      - eval_time: 0s
        alertname: Q2sentryBotFlagged
        exp_alerts: []
      - eval_time: 15s
        alertname: Q2sentryBotFlagged
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel, slot: "3", kind: movement, detector: loop, case: "0"}
            exp_annotations:
              summary: "The player in slot 3 on duel moves like a bot (detector: loop)."
              evidence: "http://host:9970/cases"
              runbook: Open the evidence, then kick, confirm or dismiss.
      - eval_time: 30s
        alertname: Q2sentryBotFlagged
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel, slot: "3", kind: movement, detector: loop, case: "7"}
            exp_annotations:
              summary: "The player in slot 3 on duel moves like a bot (detector: loop)."
              evidence: "http://host:9970/cases/7"
              runbook: Open the evidence, then kick, confirm or dismiss.
      - eval_time: 1m
        alertname: Q2sentryBotFlagged
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel, slot: "3", kind: movement, detector: loop, case: "1800000001"}
            exp_annotations:
              summary: "The player in slot 3 on duel moves like a bot (detector: loop)."
              evidence: "http://host:9970/cases/1800000001"
              runbook: Open the evidence, then kick, confirm or dismiss.
      - eval_time: 75s
        alertname: Q2sentryBotFlagged
        exp_alerts: []

  - name: an aim finding is no bot flag, and links under the external URL
    interval: 15s
    input_series:
      - series: 'q2sentry_player_alert_case_id{job="q2sentry",instance="host:9970",server="duel",slot="3",kind="aim",detector="speed"}'
        values: 8x4
      - series: 'q2sentry_info{job="q2sentry",instance="host:9970",external_url="https://example.org/q2"}'
        values: 1x4
    alert_rule_test:
      - eval_time: 30s
        alertname: Q2sentryBotFlagged
        exp_alerts: []
      - eval_time: 30s
        alertname: Q2sentryAimFinding
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: info, server: duel, slot: "3", kind: aim, detector: speed, case: "8"}
            exp_annotations:
              summary: "The player in slot 3 on duel has a finding (detector: speed)."
              evidence: "https://example.org/q2/cases/8"
              runbook: This is advisory. Read the examples, and watch the player before you act.

  - name: a watched player is told of while they are there
    interval: 15s
    input_series:
      - series: 'q2sentry_server_watched_players{job="q2sentry",instance="host:9970",server="duel"}'
        values: 0 1 0
    alert_rule_test:
      - eval_time: 15s
        alertname: Q2sentryWatchedPlayer
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: info, server: duel}
            exp_annotations:
              summary: "Somebody on duel has the name or address of a watched player."
              runbook: This accuses nobody. The players page shows who it is.
      - eval_time: 30s
        alertname: Q2sentryWatchedPlayer
        exp_alerts: []

  - name: a map change is no silence, but a minute is
    interval: 15s
    input_series:
      - series: 'q2sentry_server_up{job="q2sentry",instance="host:9970",server="duel"}'
        values: 1 0 0 1 0x40
      - series: 'q2sentry_servers_up{job="q2sentry",instance="host:9970"}'
        values: 1 0 0 1 0x40
    alert_rule_test:
      - eval_time: 30s
        alertname: Q2sentryPluginSilent
        exp_alerts: []
      - eval_time: 3m
        alertname: Q2sentryPluginSilent
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel}
            exp_annotations:
              summary: "The plugin on duel is silent, so nobody there is watched."
              runbook: Check that the server is running, and type `sv q2sentry` on its console.
      - eval_time: 8m
        alertname: Q2sentryNoServers
        exp_alerts: []

  - name: a sidecar that never heard a server
    interval: 15s
    input_series:
      - series: 'q2sentry_servers_up{job="q2sentry",instance="host:9970"}'
        values: 0x40
    alert_rule_test:
      - eval_time: 4m
        alertname: Q2sentryNoServers
        exp_alerts: []
      - eval_time: 6m
        alertname: Q2sentryNoServers
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning}
            exp_annotations:
              summary: "No game server feeds the sidecar at host:9970."
              runbook: Run `q2sentry doctor` on its host.

  - name: feed loss
    interval: 15s
    input_series:
      - series: 'q2sentry_server_datagrams_received_total{job="q2sentry",instance="host:9970",server="duel"}'
        values: 0+120x60
      - series: 'q2sentry_server_datagrams_lost_total{job="q2sentry",instance="host:9970",server="duel"}'
        values: 0+3x19 60+30x40
    alert_rule_test:
      - eval_time: 4m
        alertname: Q2sentryFeedLoss
        exp_alerts: []
      - eval_time: 14m
        alertname: Q2sentryFeedLoss
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel}
            exp_annotations:
              summary: "20% of the feed from duel is lost."
              runbook: Verdicts come later, or not at all. Run the sidecar on the game server's host.

  - name: a stray datagram is no wrong key, but a stream is
    interval: 15s
    input_series:
      - series: 'q2sentry_datagrams_dropped_total{job="q2sentry",instance="host:9970",reason="forged"}'
        values: 0 1x15 16+15x20
      - series: 'q2sentry_datagrams_dropped_total{job="q2sentry",instance="host:9970",reason="wrong_version"}'
        values: 0+15x40
    alert_rule_test:
      - eval_time: 2m
        alertname: Q2sentryWrongKey
        exp_alerts: []
      - eval_time: 8m
        alertname: Q2sentryWrongKey
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, reason: forged}
            exp_annotations:
              summary: "The sidecar at host:9970 gets datagrams signed with the wrong key."
              runbook: "`q2sentry status` names the sender. Run `q2sentry plugin install` there with this sidecar's key."
      - eval_time: 8m
        alertname: Q2sentryWrongVersion
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, reason: wrong_version}
            exp_annotations:
              summary: "A plugin speaks a wire version that the sidecar at host:9970 cannot read."
              runbook: Upgrade the sidecar before its plugins.
      - eval_time: 8m
        alertname: Q2sentryOverload
        exp_alerts: []

  - name: an unsupported mod, and halted kicking
    interval: 15s
    input_series:
      - series: 'q2sentry_server_up{job="q2sentry",instance="host:9970",server="duel"}'
        values: 1x4
      - series: 'q2sentry_server_observing{job="q2sentry",instance="host:9970",server="duel"}'
        values: 1 0x4
      - series: 'q2sentry_server_automatic_kicking_halted{job="q2sentry",instance="host:9970",server="duel"}'
        values: 0 1x4
    alert_rule_test:
      - eval_time: 0s
        alertname: Q2sentryUnsupportedMod
        exp_alerts: []
      - eval_time: 0s
        alertname: Q2sentryAutomaticKickingHalted
        exp_alerts: []
      - eval_time: 30s
        alertname: Q2sentryUnsupportedMod
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel}
            exp_annotations:
              summary: "The plugin cannot read the mod on duel, so nobody there is watched."
              runbook: The game is unharmed. The plugin reads game APIs 3, 4 and 3302, and docs/install.md lists the mods that work.
      - eval_time: 30s
        alertname: Q2sentryAutomaticKickingHalted
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: critical, server: duel}
            exp_annotations:
              summary: "Most players on duel, or on a server that it may have been, were flagged at once, so automatic kicking has stopped there."
              runbook: Suspect the model before the players. Review the cases, then resume on the players page.

  - name: a blind server
    interval: 15s
    input_series:
      - series: 'q2sentry_server_blind{job="q2sentry",instance="host:9970",server="duel",cause="sample_rate"}'
        values: 1x4
    alert_rule_test:
      - eval_time: 30s
        alertname: Q2sentryBlind
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, server: duel, cause: sample_rate}
            exp_annotations:
              summary: duel is feeding, but not ten samples for each second of play.
              runbook: A quiet players page means nothing there. `q2sentry doctor` says what to do.

  - name: too many hit contexts
    interval: 15s
    input_series:
      - series: 'q2sentry_hit_contexts_evicted_total{job="q2sentry",instance="host:9970",rater="game"}'
        values: 0+5x4
    alert_rule_test:
      - eval_time: 45s
        alertname: Q2sentryLimitReached
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, rater: game}
            exp_annotations:
              summary: "The sidecar at host:9970 has no room for servers, players or hit contexts past its limits."
              runbook: Raise limits.servers, limits.players or limits.hit_contexts. `q2sentry status` says which.

  - name: overload and limits
    interval: 15s
    input_series:
      - series: 'q2sentry_datagrams_dropped_total{job="q2sentry",instance="host:9970",reason="kernel"}'
        values: 0 0 500x20
      - series: 'q2sentry_players_refused_total{job="q2sentry",instance="host:9970"}'
        values: 0 0 5x20
    alert_rule_test:
      - eval_time: 15s
        alertname: Q2sentryOverload
        exp_alerts: []
      - eval_time: 15s
        alertname: Q2sentryLimitReached
        exp_alerts: []
      - eval_time: 45s
        alertname: Q2sentryOverload
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning}
            exp_annotations:
              summary: "The sidecar at host:9970 is overloaded, and drops datagrams."
              runbook: Give it a free core, raise net.core.rmem_max, or move servers to a second sidecar.
      - eval_time: 45s
        alertname: Q2sentryLimitReached
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning}
            exp_annotations:
              summary: "The sidecar at host:9970 has no room for servers, players or hit contexts past its limits."
              runbook: Raise limits.servers, limits.players or limits.hit_contexts. `q2sentry status` says which.
      - eval_time: 4m
        alertname: Q2sentryOverload
        exp_alerts: []

  - name: a full disk, and then no sidecar
    interval: 15s
    input_series:
      - series: 'q2sentry_degraded{job="q2sentry",instance="host:9970",part="database"}'
        values: 0 1x8 stale
      - series: 'up{job="q2sentry",instance="host:9970"}'
        values: 1x9 0x10
    alert_rule_test:
      - eval_time: 0s
        alertname: Q2sentryDegraded
        exp_alerts: []
      - eval_time: 2m
        alertname: Q2sentryDegraded
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: warning, part: database}
            exp_annotations:
              summary: "The sidecar at host:9970 has a problem with its database."
              runbook: Detection goes on. `q2sentry status` and the log name the cause.
      - eval_time: 2m
        alertname: Q2sentrySidecarDown
        exp_alerts: []
      - eval_time: 4m
        alertname: Q2sentrySidecarDown
        exp_alerts:
          - exp_labels: {job: q2sentry, instance: "host:9970", severity: critical}
            exp_annotations:
              summary: "The sidecar at host:9970 cannot be scraped."
              runbook: Run `q2sentry doctor`. If the sidecar is running, give Prometheus a fresh copy of its read.token.
