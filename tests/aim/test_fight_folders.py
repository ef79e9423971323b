"""Reading fight folders, on a simulated one whose geometry is known."""

import gzip
import json
import math
import random

import numpy as np
import pytest
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.events import ATTACK, DEGREES_PER_UNIT, DISTURBED, ON_TARGET, PLACED
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.reading import Recording, read_each, read_recording
from support.fights import hits_of, strafing_victim, write_fight


@pytest.fixture
def folder(tmp_path):
    return write_fight(strafing_victim(hits=[5, 7]), tmp_path / "duel")


def rewrite(folder, name, change, encoding="utf-8"):
    packed = folder / f"{name}.csv.gz"
    text = change(gzip.decompress(packed.read_bytes()).decode())
    packed.unlink()
    (folder / f"{name}.csv").write_bytes(text.encode(encoding))


def contents(folder):
    [track] = read_recording(folder).tracks
    return track.samples.tobytes(), list(map(hit_record, track.hits))


def test_a_hit_carries_what_the_plugin_would_send():
    fight = strafing_victim(hits=[5.01])
    fight.view["attack"][[50, 250, 251]] = 1
    [hit] = hits_of(fight)
    commands = hit.commands
    assert (hit.tick, hit.distance, hit.damage, hit.stray_presses) == (51, 500, 100, 1)
    assert (hit.first_command, hit.shot, len(commands)) == (235, 15, 26)
    assert set(commands["msec"]) == {20}
    assert np.flatnonzero(commands["flags"] & ATTACK).tolist() == [15, 16]
    assert np.flatnonzero(commands["flags"] & ON_TARGET).tolist() == list(range(7, 24))
    first_error = commands["yaw_error"][0] * DEGREES_PER_UNIT
    assert first_error == pytest.approx(math.degrees(math.atan(-30 / 500)), abs=0.01)
    assert hit.crossing_deg_s == pytest.approx(math.degrees(100 / 500), abs=0.05)


def test_a_held_trigger_gives_commands_twice_a_second():
    hits = hits_of(strafing_victim(hits=np.arange(20, 35) / 10))
    assert [hit.tick for hit in hits if len(hit.commands)] == [20, 25, 30]


def test_commands_end_where_the_victim_is_unknown_and_mark_a_forced_view():
    fight = strafing_victim(hits=[2, 5, 8])
    fight.view["state"][95] = 2
    seen = (fight.others["t"] < 4.99) | (fight.others["t"] > 9)
    forced, killing, unseen = hits_of(
        fight._replace(others={name: column[seen] for name, column in fight.others.items()})
    )
    assert (forced.commands["flags"] & DISTURBED).any()
    assert killing.shot == len(killing.commands) - 1 == 15
    assert not len(unseen.commands)


def test_scan_takes_each_folder_for_one_player(folder, tmp_path):
    for given in (folder, tmp_path):
        result = CliRunner().invoke(app, ["scan", "--json", str(given)], catch_exceptions=False)
        [record] = map(json.loads, result.stdout.splitlines())
        assert (record["file"], record["name"]) == (str(folder), "duel")
        assert record["weapons"] == {"railgun": {"shots": None, "hits": 2}}
        assert record["examined"]["aim"]["state"] == "undecided"


@pytest.mark.parametrize(("kind", "count"), [("client", 500), ("server", 0), (None, 0)])
def test_rows_are_commands_where_the_index_says_so(folder, kind, count):
    if kind:
        (folder.parent / "index.csv").write_text(f"fight,label,source_kind\nduel,human,{kind}\n")
    [track] = read_recording(folder).tracks
    assert track.commands["number"].tolist() == list(range(count))
    assert track.commands[["msec", "flags"]][1:].tolist() == [(20, PLACED)] * (count - 1)
    assert track.command_ticks[:7].tolist() == [0, 1, 1, 1, 1, 1, 2][:count]


def test_tables_from_a_spreadsheet_give_the_same_track(folder):
    clean = contents(folder)
    rewrite(folder, "view", lambda text: text.replace(",", ";").replace(".", ",") + "\n;;\n")
    rewrite(folder, "hits", lambda text: "Hits\n" + text.replace("kind", "Kind"), "utf-16")
    rewrite(folder, "others", lambda text: "\n".join((rows := text.split())[:1] + rows[:0:-1]))
    assert contents(folder) == clean


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("view", "yaw", "turn", "view.csv: has no header with the columns t, x, y, z, yaw"),
        ("view", "\n0.02,", "\nnan,", "view.csv: line 3: t is 'nan', but must be a number"),
        ("hits", "instant", "laser", "line 2: kind is 'laser', but must be instant, projectile"),
    ],
)
def test_a_bad_table_is_named_with_its_fault(folder, name, old, new, cause):
    rewrite(folder, name, lambda text: text.replace(old, new))
    with pytest.raises(RecordingError, match=f"duel: .*{cause}"):
        read_recording(folder)


@pytest.mark.parametrize(
    ("name", "rows", "cause"),
    [
        ("hits", "\n" * 50_000, "hits.csv: holds more than the limit of 50,000 rows"),
        ("others", "".join(f"{n},{n},{n},{n},{n}\n" for n in range(257)), "limit of 256 other"),
        ("view", "," * 65_536 + "\n", "line 2: a row may have 65,536 characters"),
        ("view", '"\n",' * 20_000, "a row may have 65,536 characters"),
    ],
    ids=["rows", "players", "line", "quoted lines"],
)
def test_reading_stops_at_a_limit(folder, name, rows, cause):
    """The bad row further on is never reached."""
    later = "\n" * 2000 + "bad\n"
    rewrite(folder, name, lambda text: text.split()[0] + "\n" + rows + later)
    with pytest.raises(RecordingError, match=cause):
        read_recording(folder)


def test_what_is_lost_is_said(folder):
    packed = (folder / "view.csv.gz").read_bytes()
    (folder / "view.csv.gz").write_bytes(packed[: len(packed) * 2 // 3])
    cut, left_out = read_recording(folder).warnings
    assert "view.csv.gz is cut short" in cut and "left out 1 hit" in left_out
    (folder / "others.csv.gz").unlink()
    with pytest.raises(RecordingError, match=r"without others\.csv\.gz"):
        read_recording(folder)


def test_damaged_tables_give_a_track_or_an_error(tmp_path):
    luck, outcomes = random.Random(0), set()
    for number in range(60):
        folder = write_fight(strafing_victim(1, hits=[0, 0.5, 0.98]), tmp_path / str(number))

        def damage(text):
            rows = [row.split(",") for row in text.split()][: luck.choice([1, 2, 3, 99, 99])]
            for _ in range(luck.randrange(4)):
                row = luck.choice(rows)
                row[luck.randrange(len(row))] = luck.choice(
                    ["-9e7", "9e7", "0", "1", '"', "\0", ""]
                )
            return "\n".join(map(",".join, rows))

        rewrite(folder, luck.choice(["view", "others", "hits"]), damage)
        [result] = read_each(folder)
        outcomes.add(type(result))
    assert outcomes == {Recording, RecordingError}
