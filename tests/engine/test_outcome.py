"""The words for a player never clear more than was examined."""

import pytest

from q2sentry.evidence.summary import outcome
from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.training.simulate.splicing import joined
from support.sidecar import q2sentry
from support.tracks import bot, part, simulated_person, trusting_model


def test_nobody_is_called_human_alone(tmp_path):
    write_track(tmp_path / "a.csv", joined([part(bot(), 0, 100), simulated_person(500)]))
    write_track(tmp_path / "b.csv", simulated_person(100))
    model = trusting_model(tmp_path).name
    scan = q2sentry(
        "scan", "a.csv", "b.csv", "--report", "report.html", "--model", model, cwd=tmp_path
    )
    assert "1 flagged earlier, 1 partly examined" in scan.stdout
    assert "human" not in scan.stdout
    report = (tmp_path / "report.html").read_text()
    assert ">human<" not in report
    assert "moved like a bot (flagged at" in scan.stdout and "In doubt." in report
    assert "sight and hits not examined" in " ".join(scan.stdout.split())
    assert "sight and hits were not examined" in report


@pytest.mark.parametrize("name", ["aim", "sight", "yet_to_be_written"])
@pytest.mark.parametrize("state", ["not_examined", "undecided"])
def test_only_every_detector_together_clears_a_player(name, state):
    clear = {"state": "clear", "reason": ""}
    record = {"verdict": "human", "reason": "like a person", "flagged_at_s": None}
    examined = dict.fromkeys(["movement", "aim", "sight"], clear)
    assert outcome(record | {"examined": examined}).tone == "human"
    said = outcome(record | {"examined": examined | {name: clear | {"state": state}}})
    assert said.tone == "undecided" and "like a person" not in said.why
    assert said.why.startswith(f"{name} {state}".replace("_", " "))
