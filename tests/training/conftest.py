import pytest
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.sources.recordings.track_writer import write_track
from support.tracks import bot, part, simulated_person


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("Q2SENTRY_STATE_DIR", str(tmp_path / "unused"))

    def invoke(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return invoke


@pytest.fixture
def folders(tmp_path):
    """Three simulated people and three real bot games, a subfolder each."""
    root = tmp_path / "recordings"
    for seed, family in enumerate(["eraser", "gladiator", "jabot"]):
        write_track(root / "human" / f"person{seed}" / "a.csv.gz", simulated_person(130, seed))
        write_track(root / "bot" / family / "a.csv.gz", part(bot(family), 0, 200))
    return root
