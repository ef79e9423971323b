from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors import registry
from q2sentry.service.rules import rules_of
from q2sentry.settings import Settings, load_settings
from support.needs import ROOT


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "q2sentry.toml"
    file.write_text(
        'listen = "127.0.0.1:1"\nhttp = "127.0.0.1:1"\nlog_level = "debug"\n'
        "[record]\nmax_megabytes = 5\n[kick]\nmax_per_hour = 9\n"
    )
    monkeypatch.setenv("Q2SENTRY_LISTEN", "127.0.0.1:2")
    monkeypatch.setenv("Q2SENTRY_HTTP", "[::1]:2")
    monkeypatch.setenv("Q2SENTRY_KICK__AUTOMATIC", "true")
    settings = load_settings(file, listen="127.0.0.1:3", http=None, record={"enabled": True})
    assert (settings.listen, settings.http, settings.log_level) == (
        "127.0.0.1:3",
        "[::1]:2",
        "debug",
    )
    assert (settings.kick.automatic, settings.kick.max_per_hour) == (True, 9)
    assert (settings.record.enabled, settings.record.max_megabytes) == (True, 5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    (tmp_path / "s.toml").write_bytes("[kick]\r\nautomatic = true\r\n".encode(encoding))
    assert load_settings(tmp_path / "s.toml").kick.automatic


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lisen = 1", "lisen: no such setting"),
        ("[kick]\nautomatc = true", "kick.automatc: no such setting"),
        ('listen = "27970"', "listen: '27970' is not HOST:PORT"),
        ('http = "host:99999"', "http: 'host:99999' is not HOST:PORT"),
        ("[hits]\nnu = 2", "hits.nu: Input should be less than 1"),
        ("[kick]\nsustained_s = nan", "kick.sustained_s"),
        ('external_url = "example.org"', "external_url: must look like"),
        ('[actions]\nsped = "kick"', "actions: no detector is called 'sped'; there are movement"),
        ('[actions]\naim.snop = "kick"', "aim has no check called 'snop'; there are snap"),
        ('[actions]\naim = "ban"', "actions.aim: Input should be 'show', 'alert' or 'kick'"),
        ('actions = ["aim"]', "actions must be a table"),
        ('[kick]\non_detectors = ["sped"]', "\n  kick.on_detectors cannot hold 'sped'"),
        ('alert_on_detectors = "aim"', "alert_on_detectors must be a list"),
        ("listen = ", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, words):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(Q2SentryError, match=words):
        load_settings(tmp_path / "s.toml")


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(Q2SentryError, match="cannot read the settings file"):
        load_settings(tmp_path / "s.toml")


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/settings.md").read_text()
    for name, field in Settings.model_fields.items():
        section = type(field.default).model_fields if isinstance(field.default, BaseModel) else None
        for full_name in [f"{name}.{inner}" for inner in section] if section else [name]:
            assert f"`{full_name}`" in manual


def action(settings, name):
    detector, check = name.split(".")
    return rules_of(settings).action_for(SimpleNamespace(detector=detector, check=check))


def kicking(settings):
    checks = (f"{each.name}.{check}" for each in registry.DETECTORS for check in each.checks)
    return {name for name in checks if action(settings, name) == "kick"}


def loaded(tmp_path, text):
    (tmp_path / "s.toml").write_text(text)
    return load_settings(tmp_path / "s.toml")


def test_by_default_only_the_movement_window_may_kick_and_sight_is_only_shown():
    assert kicking(Settings()) == {"movement.window"}
    assert [action(Settings(), name) for name in ("sight.wall", "aim.snap")] == ["show", "alert"]
    assert not kicking(Settings(actions={"movement": "alert"}))


def test_actions_come_from_the_file_and_the_environment(tmp_path, monkeypatch):
    text = '[actions]\naim.lock = "kick"\n"sight.wall" = "kick"\nloop = "kick"\nmovement = "show"'
    assert kicking(loaded(tmp_path, text)) == {"aim.lock", "sight.wall", "loop.repeat"}
    for name, value in {"AIM__SNAP": "kick", "AIM": "show", "AIM__TRIGGER": "kick"}.items():
        monkeypatch.setenv(f"Q2SENTRY_ACTIONS__{name}", value)
    settings = loaded(tmp_path, text)
    assert kicking(settings) == {"aim.snap", "aim.trigger", "sight.wall", "loop.repeat"}
    assert action(settings, "aim.lock") == "show"


OLD_CHECKS = ["snap", "snap_return", "lock", "trigger", "outlier", "speed"]
OLD_DETECTORS = {"movement": ["window"], "second_opinion": ["habits"], "loop": ["repeat"]}
OLD_DETECTORS |= {"aim": OLD_CHECKS[:5], "speed": ["speed"], "sight": ["wall"]}
some_checks = st.lists(st.sampled_from(OLD_CHECKS), unique=True) | st.just(OLD_CHECKS)
some_detectors = st.lists(st.sampled_from(list(OLD_DETECTORS)), unique=True)


@given(some_detectors, some_checks, some_detectors, some_checks)
def test_the_old_lists_mean_what_they_did_and_kick_for_nothing_new(
    alerting, alerting_checks, kicks, kicking_checks
):
    with pytest.MonkeyPatch.context() as patch:
        for each in registry.DETECTORS:
            patch.setattr(each, "checks", (*each.checks, "new"))
        settings = Settings(
            alert_on_detectors=alerting,
            alert_on_aim_findings=alerting_checks,
            kick={"on_detectors": kicks, "on_aim_findings": kicking_checks},
        )
        expected = set()
        for detector, checks in OLD_DETECTORS.items():
            for check in checks:
                alerts = detector in alerting and (
                    check in alerting_checks or check not in OLD_CHECKS
                )
                assert (action(settings, f"{detector}.{check}") != "show") == alerts
                if alerts and (detector in kicks or check in kicking_checks):
                    expected.add(f"{detector}.{check}")
        assert kicking(settings) == expected


def test_the_old_lists_are_read_from_the_environment_and_give_way_to_actions(tmp_path, monkeypatch):
    text = 'actions = { "aim.lock" = "kick" }\n'
    text += '[kick]\non_detectors = ["loop"]\non_aim_findings = ["snap"]'
    assert kicking(loaded(tmp_path, text)) == {"loop.repeat", "aim.snap", "aim.lock"}
    monkeypatch.setenv("Q2SENTRY_KICK__ON_DETECTORS", '["sight", "second_opinion"]')
    monkeypatch.setenv("Q2SENTRY_ALERT_ON_DETECTORS", '["aim", "sight"]')
    monkeypatch.setenv("Q2SENTRY_ALERT_ON_AIM_FINDINGS", '["trigger"]')
    assert kicking(loaded(tmp_path, text)) == {"sight.wall", "aim.lock"}
