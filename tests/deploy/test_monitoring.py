"""The files in deploy/, under Debian's real Prometheus and Alertmanager."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from support.evening import flag_a_bot, live_game
from support.monitoring import DEPLOY, TOKEN_COPY, alertmanager, fetch, prometheus, query, receiver
from support.needs import ROOT, need_program
from support.sidecar import SidecarProcess, wait_for

RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus/prometheus.yml",
        "promtool test rules prometheus/alerts_test.yml",
        "amtool check-config alertmanager/alertmanager.yml",
    ],
)
def test_the_files_pass_their_own_tools_checks(command, tmp_path):
    program, *arguments = command.split()
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy")
    (folder / "prometheus" / TOKEN_COPY).touch()
    done = subprocess.run([need_program(program), *arguments], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_each_alert_has_a_runbook_line_a_test_and_a_place_in_the_manual(rule):
    assert rule["annotations"]["runbook"]
    assert rule["alert"] in (DEPLOY / "prometheus/alerts_test.yml").read_text()
    assert rule["alert"] in (ROOT / "docs/alerts.md").read_text()


def test_a_flag_reaches_the_webhook_resolves_and_fills_the_dashboard(tmp_path):
    def alerts(status):
        sent = [alert for _, body in handled for alert in body["alerts"]]
        return [alert for alert in sent if alert["status"] == status]

    with (
        SidecarProcess(tmp_path / "s", config='external_url = "https://example.org/q2"') as sidecar,
        receiver() as (webhook, handled),
        receiver() as (discord, posted),
        alertmanager(tmp_path, webhook=webhook, discord=discord) as alerting,
        prometheus(tmp_path, sidecar, alerting) as address,
        live_game(sidecar) as game,
    ):
        bot = flag_a_bot(sidecar, game, slot=3)
        link = f"https://example.org/q2/cases/{bot['case']}"
        [alert, *_] = wait_for(
            lambda: [a for a in alerts("firing") if a["annotations"].get("evidence") == link]
        )
        expected = {"alertname": "Q2sentryBotFlagged", "server": "duel", "slot": "3"}
        assert expected.items() <= alert["labels"].items()
        detector = alert["labels"]["detector"]
        assert detector == bot["findings"][0]["detector"]
        wait_for(lambda: link in str(posted) and f"Flagged ({detector}): 1 firing" in str(posted))

        lint = [need_program("promtool"), "check", "metrics"]
        done = subprocess.run(lint, input=sidecar.get("/metrics"), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

        dashboard = json.loads((DEPLOY / "grafana/dashboards/q2sentry.json").read_text())
        for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
            expression = target["expr"].replace("$server", ".*")
            wait_for(lambda expression=expression: query(address, expression), what=expression)
        exported = {series["metric"]["__name__"] for series in query(address, '{job="q2sentry"}')}
        named = {word for rule in RULES for word in re.findall(r"q2sentry_\w+", rule["expr"])}
        # The server is not blind.
        assert named - exported == {"q2sentry_server_blind"}

        game.leave(3)
        wait_for(lambda: any(a["fingerprint"] == alert["fingerprint"] for a in alerts("resolved")))


def test_a_stale_token_shows_in_doctor_until_prometheus_gets_the_right_one(tmp_path):
    def refusals():
        return [each for each in sidecar.get("/v1/status")["problems"] if "scrapes" in each]

    with (
        SidecarProcess(tmp_path / "s", config='external_url = "https://example.org"') as sidecar,
        prometheus(tmp_path, sidecar) as address,
    ):
        wait_for(lambda: query(address, 'up{job="q2sentry"} == 1'))
        assert refusals() == []
        (copy := tmp_path / "prometheus" / TOKEN_COPY).write_text("0" * 64)
        wait_for(refusals)
        assert sidecar.metric("q2sentry_degraded", part="scrapes") == 1
        said = sidecar.cli("doctor", "--game-dir", tmp_path).stdout
        assert re.search(r"FAIL .*scrapes of /metrics from 127.0.0.1 .*\n.*read.token", said)
        copy.write_text(sidecar.read_token)
        wait_for(lambda: not refusals())


def test_32_alerts_stay_inside_discords_limits_and_outlast_a_429(tmp_path):
    def like_discord(body):
        [embed] = body["embeds"]
        if len(embed["title"]) > 256 or not 0 < len(embed["description"]) <= 4096:
            return 400
        return 204 if handled else 429

    alerts = [
        {
            "labels": {"alertname": "Q2sentryBotFlagged", "server": "s" * 63, "slot": str(slot)},
            "annotations": {"summary": "é" * 999, "evidence": "u" * 999, "runbook": "r" * 999},
        }
        for slot in range(32)
    ]
    with receiver(like_discord) as (url, handled), alertmanager(tmp_path, discord=url) as address:
        fetch(f"http://{address}/api/v2/alerts", alerts)
        wait_for(lambda: len(handled) > 1)
    assert [status for status, _ in handled[:2]] == [429, 204]
    assert handled[1][1]["embeds"][0]["title"] == "Q2sentryBotFlagged: 32 firing"
