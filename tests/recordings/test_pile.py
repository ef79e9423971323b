"""A scan of many recordings opens with who to look at, and gives no path away."""

import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from fuzz.fuzz_recordings import zipped
from q2sentry.cli import app
from q2sentry.events import Track
from q2sentry.scan.labels import Labels
from q2sentry.sources.recordings.track_writer import write_track
from support import matches
from support.demo_writer import Mvd2Writer, Pose, duel, shoot_out
from support.game import bot_samples, person_samples


def scan(folder, *paths):
    """What the terminal says before its summary, and the report's words."""
    report = folder / "out" / "report.html"
    arguments = ["scan", *map(str, paths), "--report", str(report)]
    said = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    page = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", report.read_text(), flags=re.S)
    assert str(folder) not in report.read_text()
    return [" ".join(text.split()) for text in (said.partition("\nRead ")[0], html.unescape(page))]


def save(file, *pieces):
    samples = np.concatenate(pieces)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_track(file, Track("", 0, np.arange(len(samples)), samples))


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setattr("q2sentry.scan.workers._cores", lambda: 1)


def test_the_surest_come_first_with_their_totals(tmp_path):
    pile = tmp_path / "pile"
    save(pile / "may" / "abe.csv", person_samples()[:600])
    save(pile / "may" / "bea.csv", bot_samples()[:450], person_samples()[:1500])
    save(pile / "may" / "cy.csv", bot_samples()[:1200])
    save(pile / "may" / "dot.csv", bot_samples()[:1200])
    save(pile / "june" / "dot.csv", bot_samples()[1200:2400])
    save(pile / "july" / "dot.csv", person_samples()[:300])

    table, page = scan(tmp_path, pile)

    for text in (table, page):
        assert "3 of 4 players have a finding." in text[:100]
        ranked = re.findall(r"(\w+) (Backed up|One finding|In doubt) ", text)
        assert ranked == [("dot", "Backed up"), ("cy", "Backed up"), ("bea", "In doubt")]
        assert "june/dot.csv" in text and "may/dot.csv" in text and "may/cy" not in text
        assert "seek" not in text and "_" not in text.replace("q2sentry", "")
    assert "dot Backed up 2 of 3" in table and "in 2 of their 3 recordings" in page
    plays = [
        int(each)
        for each in re.findall(r"dot (?:bot|undecided|partly examined) \S+ (\d+) s", table)
    ]
    assert len(plays) == 4 and plays[0] == pytest.approx(sum(plays[1:]), abs=2)


def test_the_servers_own_bots_are_nobody_to_look_at(tmp_path):
    snapper, runner = matches.duel()
    file = matches.write_match(tmp_path / "a.q2match", [replace(snapper, server_bot=True), runner])
    for text in scan(tmp_path, file):
        assert "Nobody has a finding, apart from the server's own bots." in text


def test_accuracy_adds_up_across_demos(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.mvd2").write_bytes(shoot_out(Mvd2Writer()).bytes())
    for text in scan(tmp_path, tmp_path / "a.mvd2", tmp_path / "b.mvd2"):
        assert "Nobody has a finding." in text[:60] and "100% of 8" in text


def test_every_file_that_was_not_judged_is_named(tmp_path):
    (pile := tmp_path / "pile").mkdir()
    empty = Mvd2Writer().level({})
    empty.frame({})
    watched = Mvd2Writer().level({0: b"ann"})
    for _ in range(5):
        watched.frame({0: Pose()})
    files = {
        "good.mvd2": watched.bytes(),
        "cut.mvd2": duel().bytes()[:-50],
        "empty.mvd2": empty.bytes(),
        "nothing: at all!.dm2": b"",
        "all.zip": zipped({"x/bad.dm2": b"?", "good.mvd2": duel().bytes()}),
        "notes.txt": b"Hello",
    }
    for name, content in files.items():
        (pile / name).write_bytes(content)

    for text in scan(tmp_path, pile, tmp_path / "absent.dm2"):
        assert str(tmp_path) not in text
        listed = text.partition("Not judged")[2]
        for name in ("empty.mvd2: nobody", "nothing: at all!.dm2: is empty", "all.zip!x/bad.dm2: "):
            assert f" {name}" in listed
        assert " notes.txt" in listed and " absent.dm2: " in listed


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["/home/ann/a.dm2", "/home/ann/b.dm2"], ["a.dm2", "b.dm2"]),
        (["/home/ann/1/a.dm2", "/home/ann/2/a.dm2"], ["1/a.dm2", "2/a.dm2"]),
        (["/srv/x/demos/a", "/srv/y/demos/a", "/srv/y/a"], ["x/demos/a", "y/demos/a", "y/a"]),
        (["/srv/x/../a", "/srv/x/a"], ["srv/a", "x/a"]),
    ],
)
def test_a_label_has_only_the_folders_that_tell_it_apart(paths, labels):
    assert list(map(Labels(map(Path, paths)).shorten, paths)) == labels
