import pytest
from pydantic import BaseModel

from q2sentry.base.errors import Q2SentryError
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
