import asyncio
from types import SimpleNamespace

import pytest

from q2sentry.service import backlog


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
