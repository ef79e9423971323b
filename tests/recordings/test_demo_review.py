"""What `scan` makes of a simulated demo's shots and hits."""

import json
import re

import pytest
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.detectors.protocol import Claim, Detector, Examination
from q2sentry.detectors.registry import build_detectors
from q2sentry.detectors.state import Objects
from q2sentry.events import Hit, Shot
from q2sentry.evidence.parts import Evidence, Moments
from q2sentry.scan import judging
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.playback import as_plugin
from q2sentry.sources.recordings.playback import play
from q2sentry.sources.recordings.reading import read_recording
from support.demo_writer import Dm2Writer, Mvd2Writer, Pose, duel, shoot_out

FACING = {0: Pose(), 1: Pose(x=300, yaw=180)}


@pytest.fixture
def saved(tmp_path):
    def saved(writer):
        (tmp_path / "demo").write_bytes(writer.bytes())
        return tmp_path / "demo"

    return saved


def scan(*arguments):
    result = CliRunner().invoke(app, ["scan", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_the_record_counts_shots_and_hits_by_weapon(saved):
    alpha, beta = map(json.loads, scan(saved(shoot_out(Mvd2Writer())), "--json").splitlines())

    assert alpha["weapons"] == {
        "railgun": {"shots": 1, "hits": 1},
        "chaingun": {"shots": 3, "hits": 1},
        "blaster": {"shots": 1, "hits": 1},
        "rocket_launcher": {"shots": 1, "hits": 1},
        "grenade_launcher": {"shots": 1, "hits": None},
    }
    assert (alpha["hits"]["hits"], beta["weapons"]) == (4, {})


def test_accuracy_stands_beside_the_others_on_that_level(saved, tmp_path):
    w = shoot_out(Mvd2Writer()).level({0: b"alpha", 1: b"beta"})
    for frame in range(4):
        alpha = w.blood((284, 0, 38)) * (frame == 1) + w.flash(0, 5)
        w.frame(FACING, after=alpha + (w.blood((16, 0, 38)) + w.flash(1, 5)) * (frame > 1))

    table = scan(saved(w), "--report", tmp_path / "report.html")

    assert re.search(r"alpha +chaingun +25% \(1 of 4\) +100% \(2 of 2\)", table)
    assert re.search(r"beta +chaingun +100% \(2 of 2\) +25% \(1 of 4\)", table)
    assert "25% (1 of 4); the others 100% (2 of 2)" in (tmp_path / "report.html").read_text()


class AnyHit(Detector):
    name = "any_hit"

    def __init__(self):
        self.ticks = Objects(int)

    def observe(self, play):
        self.ticks |= {row: hit.tick for row, _, hit in play.hits}
        return [seated.row for seated in play.hits]

    def claims(self, row):
        tick = self.ticks.get(row)
        return [Claim("hit", "hit somebody", tick, (tick,))] if tick else []

    def examine(self, row):
        return Examination("clear", "")

    def evidence(self, row):
        return Evidence([Moments([(c.tick / 10, "the hit") for c in self.claims(row)])])


@pytest.mark.parametrize(
    ("make", "lost", "earlier_frames", "seek"),
    [(Mvd2Writer, 0, 50, "1:10"), (Dm2Writer, 30, 0, "1:07"), (Dm2Writer, 0, 50, "1:15")],
    ids=("an mvd2 counts each level anew", "lost frames do not count", "a dm2 counts on"),
)
def test_moments_are_what_seek_takes(
    saved, tmp_path, monkeypatch, make, lost, earlier_frames, seek
):
    monkeypatch.setattr(judging, "build_detectors", lambda s: [*build_detectors(s), AnyHit()])
    w = duel(make(), earlier_frames).level({0: b"alpha", 1: b"beta"})
    for frame in range(710):
        if frame == 100 + lost and lost:
            w.frame(FACING, number=frame + 1)
        elif not 100 <= frame < 100 + lost:
            w.frame(FACING, after=(w.blood((284, 0, 38)) + w.flash(0, 1)) * (frame == 705))

    table = scan(saved(w), "--report", tmp_path / "report.html")
    records = list(map(json.loads, scan(saved(w), "--json").splitlines()))

    assert re.search(rf"alpha +any hit +{seek}", table)
    assert seek in (tmp_path / "report.html").read_text()
    assert records[-2]["findings"][0]["moments"] == [70.5]


def test_the_summary_counts_findings_in_the_plural(saved, monkeypatch):
    monkeypatch.setattr(judging, "build_detectors", lambda s: [*build_detectors(s), AnyHit()])
    w = shoot_out(Mvd2Writer())
    w.frame(FACING, after=w.blood((16, 0, 38)) + w.flash(1, 1))

    assert "2 any hit findings." in scan(saved(w))


def test_a_hit_names_the_connection_that_had_the_victims_slot(saved):
    w = Mvd2Writer().level({3: b"alpha", 5: b"beta"})
    for name in (b"beta", b"gamma"):
        if w.blocks:
            w.name(5, name)
        for frame in range(9):
            poses = {3: FACING[0]} | ({5: FACING[1]} if frame < 7 else {})
            w.frame(poses, after=(w.blood((284, 0, 38)) + w.flash(3, 1)) * (frame == 4))
    tracks = read_recording(saved(w)).tracks

    events = [event for _, each in play(tracks) for event in each]
    sent = [
        record
        for each in as_plugin(tracks)
        for record in wire.decode(b"".join(map(wire.encode, each)))
    ]

    assert [each.attacker for each in events if isinstance(each, Shot)] == [1, 1]
    assert [(e.attacker, e.victim) for e in events if isinstance(e, Hit)] == [(1, 2), (1, 3)]
    assert [each.attacker for each in sent if isinstance(each, Hit)] == [1, 1]
