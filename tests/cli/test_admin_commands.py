"""An admin's evening in a terminal, against the real sidecar."""

import json

import pytest
from typer.testing import CliRunner

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli import app, questions
from support.discord import MockDiscord
from support.evening import live_game
from support.game import SPEEDING
from support.sidecar import SidecarProcess, wait_for


@pytest.fixture
def discord():
    with MockDiscord() as mock:
        yield mock


@pytest.fixture
def sidecar(tmp_path, discord):
    with SidecarProcess(tmp_path / "state", config=f'discord_webhook = "{discord.url}"') as running:
        yield running


@pytest.fixture
def run(sidecar, monkeypatch):
    def run(*words, typed=None):
        arguments = [*map(str, words), "--state-dir", str(sidecar.state.path)]
        terminal = {"COLUMNS": "80"}
        monkeypatch.setattr(questions, "can_ask", lambda: typed is not None)
        done = CliRunner().invoke(app, arguments, typed, env=terminal, catch_exceptions=False)
        return done.output if typed else done.stdout

    return run


def test_from_the_message_to_the_ban_and_the_comeback(sidecar, run, discord):
    def ids(*options):
        return [case["id"] for case in json.loads(run("cases", "--json", *options))["cases"]]

    with live_game(sidecar) as game:
        for slot, name in enumerate(["Speedy Gonzales", "Speedo"]):
            game.join(slot, name, SPEEDING)
        game.hurry(5)
        wait_for(lambda: f"http://{sidecar.http}/cases/2" in str(discord.messages))
        table = run("status").partition("On ")[2].splitlines()
        assert max(map(len, table)) <= 80

        assert "is confirmed" in run("confirm", 1)
        assert "is dismissed" in run("dismiss", 2)
        assert (ids(), ids("--status", "confirmed"), ids("--offset", 1)) == ([2, 1], [1], [1])
        assert ids("--search", "gonz") == ids("--search", "203.0.113.1") == [1]
        assert sidecar.read("/v1/cases?q=203.0.113.1")[1] == {"cases": [], "total": 0}
        assert "127.0.0.1" not in str(sidecar.read("/v1/cases"))
        assert "is open" in run("reopen", 2)
        assert "203.0.113.1" in run("cases", 1)

        with pytest.raises(Q2SentryError, match="fits 2 players"):
            run("kick", "speed")
        assert "Kicked 'Speedy Gonzales'" in run("kick", "speedy")
        game.join(0, "Speedy Gonzales")
        game.hurry(1)
        wait_for(lambda: "Back again" in str(discord.messages))
        assert sidecar.metric("q2sentry_player_case_id", slot=0) == 1
        assert sidecar.metric("q2sentry_player_aim_findings", slot=0) == 1

        assert "would kick 'Speedo'" in run("ban", 2, "--dry-run")
        assert "Nobody is banned" in run("bans")
        assert "Kicked 'Speedo'" in run("ban", 2)
        found = json.loads(run("history", "203.0.113.2", "--json"))
        assert [each["name"] for each in found["visits"] + found["cases"]] == ["Speedo"] * 2
        assert "lifted" in run("unban", "speedo")


@pytest.mark.parametrize("kind", ["json", "q2pro", "q2admin"])
def test_a_list_goes_out_and_comes_back_as_notepad_saves_it(sidecar, run, tmp_path, kind):
    def listed():
        bans = json.loads(run("bans", "--json"))["bans"]
        return [(ban["address"], ban["reason"], ban["ends_at"] is None) for ban in bans]

    with pytest.raises(Q2SentryError, match="--yes"):
        run("ban", "198.51.100.7/2")
    run("ban", "198.51.100.7/2", "--yes")
    run("ban", "10.1.1.1", "--minutes", 5)
    run("ban", "2001:db8::1", "--reason", "a bot")
    before, file = listed(), tmp_path / "bans.txt"
    assert before == [
        ("192.0.0.0/2", "", True),
        ("10.1.1.1", "", False),
        ("2001:db8::/64", "a bot", True),
    ]
    assert ("Left out 10.1.1.1" in run("bans", "--export", kind)) == (kind != "json")
    file.write_text(run("bans", "--export", kind), "utf-16", newline="\r\n")
    for address, *_ in before:
        run("unban", address)
    kept = [ban for ban in before if ban[2] or kind == "json"]
    assert f"Added {len(kept)}" in run("bans", "--import", file, "--yes")
    assert listed() == kept


def test_nobody_else_is_banned_and_a_terminal_is_asked(sidecar, run, tmp_path):
    def refusal(*words):
        with pytest.raises(Q2SentryError) as error:
            run(*words)
        return str(error.value)

    def reconnect_as(name):
        game.join(1, name, address="203.0.113.2")
        return wait_for(lambda: sidecar.player(name))["id"]

    with live_game(sidecar) as game:
        game.join(0, "Alice")
        game.join(1, "Alice", SPEEDING)
        game.join(2, "Tomasz")
        game.hurry(5)
        wait_for(lambda: sidecar.get("/v1/cases")["cases"])
        back = reconnect_as("innocent")
        assert "from 203.0.113.2, gone, of case 1 (open)" in refusal("ban", "Alice")
        assert "fits 2 players" in refusal("kick", "Alice", "--ban-minutes", 5)
        assert "'Tomasz' from" in refusal("ban", "Tom", "--yes")
        assert "this kick bans" in refusal("kick", "Tom", "--ban-minutes", 5)
        status, answer = sidecar.act("POST", "/v1/bans", {"target": "Alice"})
        assert (status, len(answer["choices"]), sidecar.get("/v1/bans")["bans"]) == (409, 2, [])

        assert f"Still playing from there: 'innocent' ({back})" in run("ban", 1)
        assert "Kicked 'innocent'" in run("ban", 1, "--remove", back)
        assert "shortens" in refusal("ban", "203.0.113.2", "--minutes", 5)
        assert "('Alice') until" in run("ban", "203.0.113.2", "--minutes", 5, typed="y\n")
        assert "--lift-ban" in refusal("dismiss", 1)
        assert "203.0.113.2 ('Alice') is lifted" in run("dismiss", 1, typed="y\n")
        reconnect_as("again")
        assert "Kicked 'again'" in run("ban", 1, typed="y\ny\n")

        (file := tmp_path / "listip.cfg").write_text("sv addip 203.0.113.0")
        assert "would kick 'Alice'" in run("bans", "--import", file, "--dry-run")
        assert "kicks 'Alice' (203.0.113.1), 'Tomasz'" in refusal("bans", "--import", file)
        assert "Aborted" in run("bans", "--import", file, typed="n\n")
        assert "Kicked 'Alice'" in run("bans", "--import", file, typed="y\n")
        for words in (["history"], ["bans", "--search"], ["unban"]):
            assert "203.0.113.0/24" in run(*words, "[203.0.113.2]:41410")
        assert "203.0.113.0/24" in run("history", "203.0.113.99") and "Bans" in run(
            "history", "Tom"
        )


def test_doctor_posts_only_when_asked(sidecar, run, discord):
    run("doctor", *sidecar.flags)
    assert not discord.requests
    assert "ok    webhook" in run("doctor", "--test-webhook", *sidecar.flags)
    discord.refusals.append(404)
    assert "FAIL  webhook" in run("doctor", "--test-webhook", *sidecar.flags)
    assert len(discord.messages) == 1
