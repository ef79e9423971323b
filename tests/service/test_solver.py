import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from q2sentry.ratings import Rater
from support.game import Rig, in_event_loop
from support.sidecar import SidecarProcess, wait_for

HITS = np.random.default_rng(0).normal(size=(300, 3)).tolist()


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def solvers(pid):
    return [c for c in children(pid) if b"solver" in Path(f"/proc/{c}/cmdline").read_bytes()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError:
        return False


def test_serve_never_loads_the_libraries_that_fit_and_a_crash_leaves_no_process(tmp_path):
    (tmp_path / "sklearn.py").write_text("raise SystemExit('taken from the working folder')")
    command = [sys.executable, "-P", "-m", "q2sentry"]
    with SidecarProcess(tmp_path / "state", command=command, cwd=tmp_path) as sidecar:
        hits = [dict(zip(("x", "y", "strength"), hit, strict=True)) for hit in HITS]
        status, answer = sidecar.act("POST", "/v1/hits", {"context": "railgun", "hits": hits})
        assert status == 200 and not answer["ratings"][-1]["learning"]
        mapped = Path(f"/proc/{sidecar.process.pid}/maps").read_text()
        assert "/numpy/" in mapped and "/sklearn/" not in mapped and "/scipy/" not in mapped
        [solver] = solvers(sidecar.process.pid)
        sidecar.kill()
        wait_for(lambda: not is_running(solver))


@in_event_loop
async def test_the_process_fits_as_this_one_would_and_ends_when_it_is_idle(tmp_path):
    here, others = Rater(), set(solvers(os.getpid()))
    here.learn("railgun", HITS)
    here.fit_now()
    async with Rig(tmp_path) as rig:
        keeper = rig.sidecar.posted_hits
        keeper.rater.learn("railgun", HITS)
        await keeper.refit()
        scores = [[each.score for each in r.rate("railgun", HITS)] for r in (keeper.rater, here)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-9) and any(scores[0])
        await rig.run(5)
        [solver] = set(solvers(os.getpid())) - others
        await rig.run(10)
        assert solver not in children(os.getpid())


@in_event_loop
async def test_a_killed_process_is_a_problem_until_a_later_fit_succeeds(tmp_path):
    others = set(solvers(os.getpid()))
    async with Rig(tmp_path) as rig:
        keeper = rig.sidecar.game_hits
        keeper.rater.learn("railgun", HITS)
        await keeper.refit()
        [solver] = set(solvers(os.getpid())) - others
        os.kill(solver, signal.SIGKILL)
        keeper.rater.learn("chaingun", HITS)
        for _ in range(2):
            await keeper.refit()
            assert keeper.rater.is_due("chaingun") and set(solvers(os.getpid())) == others
            assert "hit ratings are not being learned" in rig.sidecar.faults()["hit_ratings"]
        await rig.run(61)
        await keeper.refit()
        assert not keeper.rater.is_due("chaingun") and not rig.sidecar.faults()["hit_ratings"]


@in_event_loop
async def test_the_games_weapons_share_a_start_of_the_process_every_five_minutes(tmp_path):
    async with Rig(tmp_path) as rig:
        keeper = rig.sidecar.game_hits
        await keeper.refit_seldom(0)  # Nothing is due, which must not put off the first fit.
        for weapon in ("railgun", "chaingun"):
            keeper.rater.learn(weapon, HITS)
            await keeper.refit_seldom(1)
        assert not keeper.rater.is_due("railgun") and keeper.rater.is_due("chaingun")
        await keeper.refit_seldom(301)
        assert not keeper.rater.is_due("chaingun")
