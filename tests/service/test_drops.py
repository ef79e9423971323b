"""Whatever the sidecar lets go is counted."""

import sqlite3

from q2sentry.events import Hit
from q2sentry.service import history, recorder
from q2sentry.store import database
from support.game import Rig, in_event_loop


def hit(attacker):
    return Hit(tick=0, attacker=attacker, victim=9, weapon="railgun")


@in_event_loop
async def test_what_the_recorder_has_no_room_or_disk_for(tmp_path, monkeypatch):
    monkeypatch.setitem(recorder._MOST_WAITING, "samples", 5)
    monkeypatch.setitem(recorder._MOST_WAITING, "hits", 1)
    (tmp_path / "recordings").write_text("in the way")
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "ann")
        await rig.run(1)
        for attacker in (1, 1, 1, 7):
            game.tell(hit(attacker))
        await rig.run(4)
        await rig.sidecar.recorder.flush()
        dropped = rig.sidecar.dropped()
        assert (dropped["recorder_samples"], dropped["recorder_hits"]) == (50, 3)
        assert dropped["hits_of_unknown_players"] == 1


@in_event_loop
async def test_writes_past_the_backlog_of_a_failing_database(tmp_path, monkeypatch):
    def failing(_):
        raise sqlite3.OperationalError("the disk is full")

    monkeypatch.setattr(database, "_MAX_BACKLOG", 3)
    async with Rig(tmp_path) as rig:
        for _ in range(5):
            await rig.sidecar.database.write_eventually(failing)
        assert rig.sidecar.dropped()["database_writes"] == 2


@in_event_loop
async def test_visits_that_the_history_has_no_room_for(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "_MOST_UNSAVED", 2)
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot, name in enumerate(["ann", "bob", "cyd"]):
            game.join(slot, name)
        await rig.run(1)
        assert rig.sidecar.dropped()["visits"] == 1


@in_event_loop
async def test_more_hit_contexts_in_use_than_the_limit(tmp_path):
    async with Rig(tmp_path, limits={"hit_contexts": 2}) as rig:
        game = rig.plug_in()
        game.join(0, "ann")
        await rig.run(1)
        for weapon in "abcabc":
            game.tell(Hit(tick=0, attacker=1, victim=9, weapon=weapon))
        await rig.run(1)
        assert rig.sidecar.evicted_hit_contexts() == {"game": 4, "http": 0}
        assert "limits.hit_contexts" in rig.sidecar.problems()[0]
