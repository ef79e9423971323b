"""Accounts, the audit log and the trial from a terminal."""

import json
import logging

import pytest
from typer.testing import CliRunner

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli import app
from support.evening import live_game
from support.game import SPEEDING
from support.sidecar import SidecarProcess, wait_for


@pytest.fixture
def run(tmp_path):
    def run(*words, token=None):
        arguments = [*map(str, words), "--state-dir", str(tmp_path / "state")]
        environment = {"COLUMNS": "200", "Q2SENTRY_TOKEN": token}
        return CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False).stdout

    yield run
    logging.disable(logging.NOTSET)


def test_accounts_are_managed_with_the_sidecar_running_stopped_or_killed(tmp_path, run):
    def add(name, *flags):
        return json.loads(run("user", "add", name, "--role", "admin", "--json", *flags))["token"]

    def works(token):
        return sidecar.request("GET", "/v1/users", token=token)[0] == 200

    with pytest.raises(Q2SentryError, match="no database"):
        run("user", "list")
    before_the_first_start = add("Anna")
    with SidecarProcess(tmp_path / "state") as sidecar:
        while_running = add("Ben", "--http", sidecar.http)
        assert works(before_the_first_start) and works(while_running)
        sidecar.kill()
        assert run("user", "remove", "ben", "--http", sidecar.http) == "Removed Ben.\n"
        after_a_crash = add("Cy")
        with pytest.raises(Q2SentryError, match="already has an account"):
            add("cy")
        listed = run("user", "list", "--json")
        sidecar.start()
        assert run("user", "list", "--json") == listed
        assert [works(each) for each in (while_running, after_a_crash)] == [False, True]
        assert "These are 2 to 3 of 4." in run("audit", "account", "--limit", 2, "--offset", 1)
        assert "admin (system user" in run("audit", "removed ben")


def test_a_damaged_database_is_named_and_left_alone(tmp_path, run):
    (tmp_path / "state").mkdir()
    (file := tmp_path / "state" / "q2sentry.sqlite").write_text("junk " * 999)
    with pytest.raises(Q2SentryError, match="it is damaged"):
        run("user", "add", "Anna", "--role", "admin")
    assert file.read_text() == "junk " * 999


def test_a_moderators_evening_with_their_own_token(tmp_path, run):
    config = 'kick = { automatic = "trial", sustained_s = 5 }\nactions.speed = "kick"'
    with SidecarProcess(tmp_path / "state", config=config) as sidecar, live_game(sidecar) as game:
        token = json.loads(run("user", "add", "Moe", "--role", "moderator", "--json"))["token"]
        game.join(0, "speeder", SPEEDING)
        game.hurry(15)
        wait_for(lambda: "speeder" in run("kicking"))
        said = [
            run(*words, token=token)
            for words in (
                ["confirm", 1],
                ["kicking"],
                ["ban", "speeder", "--minutes", 5],
                ["bans"],
                ["history", "speeder"],
                ["unban", "speeder"],
            )
        ]
        assert "1 confirmed, 0 dismissed and 0 still open." in said[1]
        assert "Kicked 'speeder'" in said[2]
        assert "203.0.113" not in str(said) and "None" not in str(said)
        assert run("audit", "Moe from").count("Moe from 127.0.0.1") == 3
        for words in (["audit"], ["user", "list"], ["ban", "203.0.113.1"], ["allow"]):
            with pytest.raises(Q2SentryError, match="admin"):
                run(*words, token=token)
        run("user", "remove", "Moe")
        with pytest.raises(Q2SentryError, match="Q2SENTRY_TOKEN"):
            run("bans", token=token)
