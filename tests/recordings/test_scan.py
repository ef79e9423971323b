import csv
import gzip
import json
import multiprocessing
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from fuzz.fuzz_recordings import zipped
from q2sentry.base.errors import Q2SentryError
from q2sentry.cli import app
from q2sentry.scan.judging import Scanner
from q2sentry.scan.workers import in_parallel
from q2sentry.settings import load_settings
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.store.models import choose_models, shipped_file
from support.demo_writer import Dm2Writer, Mvd2Writer, Pose, duel
from support.endless_job import endless
from support.needs import ROOT

BOT = ROOT / "tests/data/bots/eraser__q2dm1__g10__12.csv.gz"


def scan(*arguments):
    return CliRunner().invoke(app, ["scan", *map(str, arguments)], catch_exceptions=False)


def scan_in_a_process(*arguments):
    command = [sys.executable, "-m", "q2sentry", "scan", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


@pytest.fixture(scope="module")
def bot():
    """Five minutes of a real bot."""
    return read_recording(BOT).tracks[0].samples[:3000]


def poses(samples, **changes):
    for x, y, z, yaw, state, flags in samples[["x", "y", "z", "yaw", "state", "flags"]].tolist():
        yield Pose(x, y, z, yaw, **{"move_type": 2 * state, "event": 6 * flags, **changes})


def test_a_bot_is_flagged_and_that_is_no_failure():
    result = scan(BOT, "--json")

    (record,) = records(result)
    assert result.exit_code == 0
    assert (record["file"], record["name"]) == (str(BOT), "eraser__q2dm1__g10__12")
    assert (record["slot"], record["verdict"]) == (0, "bot")
    assert 0 < record["flagged_at_s"] < record["live_s"]


def test_it_names_its_model_and_the_one_that_serve_uses(tmp_path, monkeypatch):
    monkeypatch.setenv("Q2SENTRY_STATE_DIR", str(tmp_path))
    (track := tmp_path / "a.csv").write_text("t,x,y,z\n0,0,0,0\n0.1,1,0,0\n")
    assert "the shipped model (default-" in scan(track).stdout
    (own := tmp_path / "model.npz").write_bytes((ROOT / "tests/data/v1/model.npz").read_bytes())
    assert f"{own} (tiny-5ed90758)" in scan(track).stdout
    assert "the shipped model (default-" in scan(track, "--model", "default").stdout
    (config := tmp_path / "config.toml").write_text('model = "paper"')
    assert "the shipped model (paper-" in scan(track, "--config", config).stdout
    (aim := tmp_path / "aim.npz").write_bytes(shipped_file("aim").read_bytes())
    assert f"aim with {aim} (aim-" in scan(track).stdout


@pytest.mark.parametrize(
    ("command", "file"),
    [("scan", "model.npz"), ("scan", "aim.npz"), ("aim", "aim.npz"), ("evaluate", "aim.npz")],
)
def test_the_shipped_model_never_stands_in_for_a_damaged_one(tmp_path, command, file):
    (tmp_path / file).write_bytes(shipped_file("aim").read_bytes()[:500])
    with pytest.raises(Q2SentryError, match=f"(?s)cannot use the model .*/{file}.*model default"):
        CliRunner().invoke(
            app, [command, str(BOT), "--state-dir", str(tmp_path)], catch_exceptions=False
        )


def test_progress_moves_within_one_file(tmp_path):
    shares = []
    scanner = Scanner(choose_models(load_settings(), None, None), MapSearch())
    list(in_parallel(scanner.judge_files, [[BOT]], shares.append))
    assert (
        len(shares) > 20 and shares == sorted(shares) and shares[-1] == pytest.approx(1, abs=0.01)
    )


def test_an_interrupt_ends_workers_in_the_middle_of_their_jobs(monkeypatch):
    workers = []

    def interrupt(_):
        workers.extend(multiprocessing.active_children())
        raise KeyboardInterrupt

    monkeypatch.setattr("q2sentry.scan.workers._cores", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        list(in_parallel(endless, range(6), interrupt))
    assert [worker.exitcode for worker in workers] == [-signal.SIGKILL] * 2


def test_a_worker_that_is_killed_is_an_error(monkeypatch):
    monkeypatch.setattr("q2sentry.scan.workers._cores", lambda: 2)
    with pytest.raises(Q2SentryError, match="was killed"):
        list(in_parallel(endless, range(6), lambda _: multiprocessing.active_children()[0].kill()))


@pytest.mark.parametrize(
    ("name", "live_s"), [("in_eyes", 61), ("behind_control", 61), ("started_2s_early", 77)]
)
def test_the_bot_in_a_spectators_demo_is_found(shared, name, live_s):
    [record] = records(scan(shared / "reported" / f"spectator_{name}.dm2", "--json"))
    assert (record["verdict"], record["live_s"]) == ("bot", pytest.approx(live_s, abs=1))


def test_bad_files_are_named_and_the_rest_is_judged(tmp_path):
    (tmp_path / "a.dm2").write_bytes(b"")
    (tmp_path / "b.zip").write_bytes(zipped({"bad.dm2": b"?", "good.mvd2": duel().bytes()}))
    (tmp_path / "c.dm2").write_bytes(duel(Dm2Writer()).bytes()[:-50])
    (tmp_path / "notes.txt").write_text("Hello")

    result = scan_in_a_process(tmp_path, "--json")

    assert result.returncode == 1
    files = [Path(record["file"]).name for record in records(result)]
    assert files == ["b.zip!good.mvd2"] * 2 + ["c.dm2"] * 2
    empty, member, cut, summary = result.stderr.splitlines()
    assert empty == f"q2sentry: {tmp_path}/a.dm2: is empty"
    assert member.startswith(f"q2sentry: {tmp_path}/b.zip!bad.dm2: ")
    assert cut == f"q2sentry: warning: {tmp_path}/c.dm2: is cut short; read 49 frames"
    assert "Could not read 2 files. Passed over 1 file" in summary


def test_whoever_only_watches_a_bot_or_sees_it_in_part_flags_nobody(tmp_path, bot):
    writer = Dm2Writer().level({0: b"watcher", 1: b"bot"})
    views = zip(poses(bot), poses(bot, move_type=4, model=0), strict=True)
    for tick, (body, chase) in enumerate(views):
        writer.frame({0: chase if tick > 9 else Pose()} | ({1: body} if tick % 140 > 40 else {}))
    (tmp_path / "a.dm2").write_bytes(writer.bytes())

    watcher, seen = records(scan(tmp_path / "a.dm2", "--json", "--export", tmp_path / "out"))

    assert (watcher["verdict"], watcher["live_s"]) == ("undecided", 1)
    assert (seen["verdict"], seen["score"], seen["flagged_at_s"]) == ("undecided", None, None)
    assert seen["reason"].startswith("seen only in part")
    assert names_in(tmp_path / "out") == ["a__0.csv.gz"]


def test_the_same_path_gets_the_same_verdict_at_every_rate(tmp_path, bot):
    results = []
    for frames in (1, 2, 4, 6):
        rows = np.arange((len(bot) - 1) * frames + 1)
        place = [np.interp(rows / frames, np.arange(len(bot)), bot[axis]) for axis in "xyz"]
        rest = [bot[field][-(-rows // frames)] for field in ("yaw", "state", "flags")]
        table = np.column_stack([rows / frames / 10, *place, *rest])
        file = tmp_path / f"{frames}.csv"
        np.savetxt(file, table, "%.4f", ",", header="t,x,y,z,yaw,state,teleport", comments="")
        results.append(records(scan(file, "--json"))[0] | {"file": "", "name": ""})

    assert results[0]["verdict"] == "bot"
    assert results[1:] == results[:1] * 3


def test_an_export_is_judged_like_its_demo(tmp_path, bot):
    writer = Mvd2Writer().level({3: b"bot"})
    for pose in poses(bot):
        writer.frame({3: pose})
    (tmp_path / "game.mvd2.gz").write_bytes(gzip.compress(writer.bytes()))

    (demo,) = records(scan(tmp_path / "game.mvd2.gz", "--json", "--export", tmp_path))
    (track,) = records(scan(tmp_path / "game__3.csv.gz", "--json"))

    assert demo["verdict"] == "bot"
    assert demo | {"file": track["file"], "name": "game__3", "slot": 0} == track


def test_exports_are_named_by_level_slot_and_owner_and_never_clash(tmp_path):
    writer = duel(duel())
    writer.name(1, b"")
    writer.name(1, b"gamma")
    for _ in range(5):
        writer.frame({1: Pose()})
    members = {"a.mvd2": writer.bytes(), "1/b.mvd2": duel().bytes(), "../B.mvd2": duel().bytes()}
    (tmp_path / "all.zip").write_bytes(zipped(members))

    for _ in range(2):
        scan(tmp_path / "all.zip", "--export", tmp_path / "out")

    stems = ["B~2__0", "B~2__1", "a-L1__0", "a-L1__1", "a-L2__0", "a-L2__1-2", "a-L2__1"]
    assert names_in(tmp_path / "out") == [f"{stem}.csv.gz" for stem in [*stems, "b__0", "b__1"]]


def test_no_output_replaces_a_recording(tmp_path):
    (tmp_path / "a.mvd2").write_bytes(duel().bytes())
    (tmp_path / "a__0.csv.gz").write_bytes(BOT.read_bytes())

    assert scan_in_a_process(tmp_path, "--export", tmp_path).returncode == 0
    refused = scan_in_a_process("--report", tmp_path / "a__0.csv.gz", tmp_path / "a.mvd2")

    assert (refused.returncode, "is a recording" in refused.stderr) == (1, True)
    assert (tmp_path / "a__0.csv.gz").read_bytes() == BOT.read_bytes()


def test_names_stay_text_in_the_table_and_the_report(tmp_path):
    writer = Mvd2Writer().level({0: b"[/b]<script>\x1b"})
    for _ in range(5):
        writer.frame({0: Pose()})
    (tmp_path / "[red]\x1b.mvd2").write_bytes(writer.bytes())

    table = scan(tmp_path, "--report", tmp_path / "report.html").stdout

    assert "[red]?.mvd2" in table and "[/b]<script>?  undecided" in table
    assert "[/b]&lt;script&gt;?" in (tmp_path / "report.html").read_text()


def test_a_missing_model_is_named():
    result = scan_in_a_process(BOT, "--model", "missing.npz")

    assert (result.returncode, result.stdout) == (1, "")
    assert "missing.npz" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_real_demos_flag_no_person(shared):
    with (shared / "demos/sources.csv").open() as sources:
        people = {row["file"] for row in csv.DictReader(sources) if row["kind"] != "bot"}

    result = scan_in_a_process(shared / "demos", "--json")

    verdicts = [r["verdict"] for r in records(result) if Path(r["file"]).name in people]
    assert len(verdicts) >= 43
    assert "bot" not in verdicts
    first, second, _summary = result.stderr.splitlines()
    assert "mission64_protocol56.dm2: demo protocol 56" in first
    assert "singleplayer_protocol25.dm2: demo protocol 25" in second
    assert result.returncode == 1
