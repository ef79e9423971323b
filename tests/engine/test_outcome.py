"""The words for a player never clear more than was examined."""

from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.training.splicing import joined
from support.sidecar import q2sentry
from support.tracks import bot, part, simulated_person, trusting_model


def test_nobody_is_called_human_alone(tmp_path):
    write_track(tmp_path / "a.csv", joined([part(bot(), 0, 100), simulated_person(500)]))
    write_track(tmp_path / "b.csv", simulated_person(100))
    model = trusting_model(tmp_path).name
    scan = q2sentry(
        "scan", "a.csv", "b.csv", "--report", "report.html", "--model", model, cwd=tmp_path
    )
    assert "1 flagged earlier, 1 aim not examined" in scan.stdout
    assert "human" not in scan.stdout
    report = (tmp_path / "report.html").read_text()
    assert ">human<" not in report
    assert "moved like a bot (flagged at" in report
