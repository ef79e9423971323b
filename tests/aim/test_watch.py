"""How clues add up, on simulated hits. The checks meet the real server in test_real_shooters."""

import gzip
import json
import subprocess
import sys

import pytest

from q2sentry.detectors.aim import AimDetector
from q2sentry.errors import Q2SentryError
from q2sentry.events import (
    DISTURBED,
    ReportedHit,
)
from q2sentry.sources.recordings.hit_lines import hit_record
from support.detectors import make, show
from support.hits import BY_HAND, SNAP, hit


def raised(hits, detector=None):
    made = show(detector or make(AimDetector), hits=[(0, each) for each in hits])
    return [claim.check for _, claim in made]


def repeated(errors, every=20, count=30, **options):
    return [hit(every * number, errors, **options) for number in range(count)]


def test_a_finding_is_raised_once():
    assert raised(repeated(SNAP)) == ["snap"]


def test_a_shot_that_hits_many_counts_once():
    assert raised([hit(5, SNAP)] * 30) == []


def test_rare_snaps_fade():
    assert raised(repeated(SNAP, every=400)) == []


def test_snaps_among_as_many_flicks_by_hand_are_forgiven():
    assert raised([hit(20 * n, SNAP if n % 2 else BY_HAND) for n in range(100)]) == []


def test_honest_play_saves_up_no_licence():
    assert raised([hit(20 * n, SNAP if n > 200 else BY_HAND) for n in range(210)]) == ["snap"]


def test_a_jump_that_needs_correcting_is_no_snap():
    assert raised(repeated([90] * 6 + [6, 4, 3, 2, 1] + [0] * 9)) == []


def test_a_disturbed_view_is_not_judged():
    assert raised(repeated(SNAP, flags=DISTURBED)) == []


def test_snap_and_return_on_every_other_command():
    errors = [0, 5] * 10
    assert raised(repeated(errors, firing=list(range(0, 20, 2)))) == ["snap_return"]


def test_a_return_that_is_only_close_is_no_zbot():
    assert "snap_return" not in raised(repeated([8] * 12 + [0] + [7] * 7))


def test_a_checkpoint_keeps_findings_and_suspicion():
    before, after = make(AimDetector), make(AimDetector)
    assert before.save(0) is None
    hits = repeated(SNAP, count=6)
    assert raised(hits[:4], before) == []
    after.restore(0, json.loads(json.dumps(before.save(0))), [])
    assert raised(hits[4:], after) == ["snap"]
    before.restore(0, json.loads(json.dumps(after.save(0))), [])
    assert before.claims(0) == after.claims(0)
    with pytest.raises(Q2SentryError, match="a saved aim check is damaged"):
        after.restore(0, {"claims": {"snap": {"check": "snap", "tick": 0}}}, [])


def test_recorded_hits_can_be_checked_from_the_command_line(tmp_path):
    good, bad = tmp_path / "a.hits.jsonl.gz", tmp_path / "b.hits.jsonl"
    with gzip.open(good, "wt") as stream:
        for name, hits in {"cheat": repeated(SNAP), "fair": repeated(BY_HAND, attacker=2)}.items():
            for each in hits:
                print(
                    json.dumps(
                        {**hit_record(ReportedHit(each.tick, each)), "server": "s", "name": name}
                    ),
                    file=stream,
                )
    bad.write_text("{}\n")
    command = [sys.executable, "-m", "q2sentry.aim", str(bad), str(good)]

    plain = subprocess.run(command, capture_output=True, text=True)
    assert plain.returncode == 1
    assert plain.stderr.startswith(f"{bad}: line 1: not a hit record")
    assert "cheat on s: 30 hits" in plain.stdout and "1 of 2 attackers" in plain.stdout

    lines = subprocess.run([*command, "--json"], capture_output=True).stdout.splitlines()
    found = {each["name"]: [f["check"] for f in each["aim"]] for each in map(json.loads, lines)}
    assert found == {"cheat": ["snap"], "fair": []}


def test_a_constant_trigger_delay_counts_for_more_than_a_scattered_one():
    sweep = list(range(13, -7, -1))  # Meets the target at command 12.
    assert raised(repeated(sweep, count=15, shot=13)) == ["trigger"]
    assert raised([hit(20 * n, sweep, shot=12 + n % 2) for n in range(15)]) == []
