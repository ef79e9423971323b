import asyncio
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from q2sentry.ratings import Rater
from q2sentry.service import backlog, raters

FIRST_FIT = """
import asyncio, contextlib, sys
import numpy as np
from q2sentry.service.raters import RaterKeeper
from q2sentry.ratings import Rater

class Noting:
    @contextlib.asynccontextmanager
    async def giving_way(self):
        yield
        print(len(sys.modules))

rater = Rater()
rater.learn("railgun", np.random.default_rng(0).normal(size=(300, 3)).tolist())
print(len(sys.modules))
asyncio.run(RaterKeeper("game", rater, None, Noting()).refit())
print(len(sys.modules))
assert rater.hits_wanted("railgun") is None
"""


@pytest.mark.parametrize(
    ("waiting", "work_s", "rest_s"), [(0, 0.1, 0), (100, 0.1, 0.2), (9000, 0.1, 0.4), (9000, 5, 1)]
)
def test_work_rests_by_what_it_took_and_how_busy_the_feed_is(monkeypatch, waiting, work_s, rest_s):
    rests, feed = [], backlog.Backlog()

    async def sleep(seconds):
        rests.append(seconds)

    async def work():
        async with feed.giving_way():
            feed.datagrams = waiting

    monkeypatch.setattr(backlog, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(backlog, "time", SimpleNamespace(process_time=iter([0, work_s]).__next__))
    asyncio.run(work())
    assert rests == [pytest.approx(rest_s)]


def test_the_first_fit_gives_way_to_the_feed_while_it_loads_its_libraries():
    counts = subprocess.check_output([sys.executable, "-c", FIRST_FIT], text=True).split()
    loaded_between_rests = np.diff([int(count) for count in counts])
    assert loaded_between_rests.max() < loaded_between_rests.sum() / 3


def test_two_keepers_each_take_every_step_once_so_neither_overtakes_the_other(monkeypatch):
    imported, rater = [], Rater()
    monkeypatch.setattr(raters, "importlib", SimpleNamespace(import_module=imported.append))
    for name in ("game", "http"):
        for weapon in ("railgun", "chaingun"):
            rater.learn(name + weapon, np.random.default_rng(0).normal(size=(300, 3)).tolist())
        asyncio.run(raters.RaterKeeper(name, rater, None, backlog.Backlog()).refit())
    assert imported == 2 * list(raters._SOLVER_IN_STEPS)
