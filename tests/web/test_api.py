import gzip
import re

import pytest

from support.evening import HOSTILE_NAMES, flag_a_bot, live_game
from support.game import FLAGGED_WITHIN_S, bot_samples, speeding
from support.sidecar import SidecarProcess, wait_for

ACTIONS = [
    ("POST", "/v1/players/abc/kick"),
    ("POST", "/v1/cases/1/kick"),
    ("POST", "/v1/cases/1/confirm"),
    ("POST", "/v1/cases/1/dismiss"),
    ("GET", "/v1/allowlist"),
    ("POST", "/v1/allowlist"),
    ("DELETE", "/v1/allowlist/203.0.113.1"),
    ("GET", "/v1/bans"),
    ("DELETE", "/v1/bans/203.0.113.1"),
    ("POST", "/v1/bans"),
    ("GET", "/v1/bans/preview?target=1"),
    ("GET", "/v1/bans/export"),
    ("POST", "/v1/bans/import"),
    ("GET", "/v1/history"),
    ("POST", "/v1/cases/1/reopen"),
    ("GET", "/v1/audit"),
    ("POST", "/v1/automatic-kicking/resume"),
    ("POST", "/v1/model/reload"),
]
READS = ["/", "/cases", "/metrics", "/v1/status", "/v1/players", "/v1/cases"]
ONE_HIT = {"context": "golf", "hits": [{"x": 0, "y": 0, "strength": 1}]}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    with SidecarProcess(tmp_path_factory.mktemp("api") / "state") as running:
        yield running


@pytest.fixture
def game(sidecar):
    with live_game(sidecar) as playing:
        yield playing


def test_on_loopback_only_health_metrics_and_rating_need_no_token(sidecar):
    assert [sidecar.request("GET", path)[0] for path in ("/healthz", "/metrics")] == [200, 200]
    assert [sidecar.read(path)[0] for path in READS] == [200] * len(READS)
    assert sidecar.request("POST", "/v1/hits", ONE_HIT)[1]["ratings"][0]["learning"]


@pytest.mark.parametrize(("method", "path"), ACTIONS)
def test_actions_always_need_the_admin_token(sidecar, method, path):
    reader = sidecar.state.secret(sidecar.state.read_token_file)
    tokens = (None, "wrong", "é", reader)
    assert [sidecar.request(method, path, token=t)[0] for t in tokens] == [401, 401, 401, 403]


def test_with_an_external_url_everything_but_healthz_needs_a_token(tmp_path):
    with SidecarProcess(
        tmp_path / "s", config='external_url = "https://example.org/q2/"'
    ) as locked:
        reader = locked.state.secret(locked.state.read_token_file)
        assert locked.request("GET", "/healthz")[0] == 200
        for path in READS:
            assert [locked.request("GET", path, token=t)[0] for t in (None, reader)] == [401, 200]
        assert locked.request("POST", "/v1/hits", ONE_HIT)[0] == 401
        assert locked.request("GET", "/no-such-page")[0] == 401
        assert locked.metric("q2sentry_info", external_url="https://example.org/q2") == 1
        assert locked.cli("status").returncode == 0


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example:9970"}, 401),
        ({"X-Forwarded-For": "203.0.113.1"}, 401),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
    ],
)
def test_other_sites_and_proxies_are_not_loopback(sidecar, headers, status):
    assert sidecar.request("GET", "/metrics", headers=headers)[0] == status
    assert sidecar.request("POST", "/v1/hits", ONE_HIT, headers=headers)[0] == status


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/allowlist", b"{", 400, "Invalid JSON"),
        ("/v1/allowlist", {"network": 7}, 400, "network"),
        ("/v1/allowlist", {"network": "ann"}, 400, "no address"),
        ("/v1/allowlist", b" " * (2 << 20), 413, "larger than"),
        ("/v1/hits", b" " * (2 << 20), 413, "larger than"),
        ("/v1/players/abc/kick", {"ban_minutes": -1}, 400, "ban_minutes"),
        ("/v1/players/abc/kick", {"ban": 5}, 400, "ban: no such field"),
        ("/v1/players/abc/kick", None, 404, "no player"),
        ("/v1/cases/999/dismiss", None, 404, "no case 999"),
    ],
    ids=range(9),
)
def test_a_bad_request_names_its_cause(sidecar, path, body, status, words):
    got, answer = sidecar.act("POST", path, body)
    assert got == status
    assert words in answer["error"]


def test_from_flag_to_evidence_to_kick(sidecar, game):
    bot = flag_a_bot(sidecar, game)
    case = f"/v1/cases/{bot['case']}"
    assert sidecar.metric("q2sentry_player_flagged", server="duel", slot=0) == 1
    assert sidecar.metric("q2sentry_player_case_id", server="duel", slot=0) == bot["case"]
    assert re.search(r"WARNING flagged 'bot' .* as a bot: \w+", sidecar.log)
    assert gzip.decompress(sidecar.get(f"{case}/track")).startswith(b"t,x,y,z")

    assert sidecar.get(case)["address"] == bot["address"] == "203.0.113.1"
    kicked = sidecar.cli("kick", bot["id"], "--ban-minutes", 5)
    assert (kicked.returncode, kicked.stdout[:12]) == (0, "Kicked 'bot'")
    assert sidecar.metric("q2sentry_player_flagged", server="duel", slot=0) == 0
    for path in (case, f"/cases/{bot['case']}", f"/cases/{bot['case']}/report", *READS):
        assert bot["address"] not in str(sidecar.read(path))
    latest = sidecar.get("/v1/audit")["audit"][0]
    assert (latest["action"], latest["case_id"]) == ("kicked", bot["case"])
    assert "(command line)" in latest["actor"]
    assert sidecar.act("DELETE", f"/v1/bans/{bot['address']}")[0] == 200

    game.join(0, "newcomer")
    game.hurry(1)
    assert sidecar.act("POST", f"{case}/kick") == (409, {"error": "this player has left"})
    again = sidecar.cli("kick", bot["id"])
    assert (again.returncode, again.stdout) == (1, "")
    assert "they have left" in again.stderr
    assert sidecar.player("newcomer")["connected"]


def test_a_kick_gives_the_reason_of_the_case_that_it_is_logged_under(sidecar, game):
    game.join(0, "fast bot", speeding(bot_samples()))
    game.hurry(FLAGGED_WITHIN_S)
    wait_for(lambda: sidecar.get("/v1/cases?q=fast+bot")["total"] == 2)
    bot = sidecar.player("fast bot")
    assert bot["findings"][0]["detector"] == "speed"
    for case in sidecar.get("/v1/cases?q=fast+bot")["cases"]:
        named = {"kind": case["kind"], "detector": case["detector"]}
        assert sidecar.metric("q2sentry_player_alert_case_id", **named) == case["id"]
        assert sidecar.metric("q2sentry_player_findings", detector=case["detector"]) == 1
    assert sidecar.metric("q2sentry_player_case_id") == bot["case"]
    assert sidecar.metric("q2sentry_player_aim_findings") == 1
    assert sidecar.cli("kick", bot["id"], "--ban-minutes", 5).returncode == 0
    [ban] = sidecar.get("/v1/bans")["bans"]
    case = sidecar.get(f"/v1/cases/{ban['case_id']}")
    assert (case["kind"], case["reason"]) == ("movement", ban["reason"])
    assert sidecar.act("DELETE", f"/v1/bans/{bot['address']}")[0] == 200


def test_the_allow_command_adds_lists_and_removes(sidecar, game):
    game.join(7, "regular")
    game.hurry(1)
    assert sidecar.cli("allow", sidecar.player("regular")["id"], "--note", "[b]hi").returncode == 0
    assert sidecar.player("regular")["allowlisted"]
    assert re.search(r"203.0.113.8/32 .*\[b\]hi", sidecar.cli("allow").stdout)
    assert sidecar.cli("allow", "203.0.113.8/32", "--remove").returncode == 0
    assert not sidecar.player("regular")["allowlisted"]


def test_hostile_names_stay_text_everywhere(sidecar, game):
    for slot, name in enumerate(HOSTILE_NAMES):
        game.join(slot, name, bot_samples())
    game.hurry(FLAGGED_WITHIN_S)
    wait_for(lambda: all(p["case"] for p in sidecar.players() if p["connected"]))
    names = [player["name"] for player in sidecar.players() if player["connected"]]
    assert names[2] == "a?b?[2J??B"
    printed = sidecar.cli("status").stdout
    assert all(name in printed for name in names)
    assert "\x1b" not in printed + sidecar.log
    assert all(line.startswith("20") for line in sidecar.log.splitlines())
    assert not any(name in sidecar.get("/metrics") for name in names)
