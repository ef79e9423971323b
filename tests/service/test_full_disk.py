"""A full disk refuses changes whole, and what it loses is named."""

import resource
import signal

import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.store import labels, unsaved_cases
from q2sentry.store.database import StorageError
from support.evening import live_game
from support.game import FLAGGED_WITHIN_S, SPEEDING, Rig, bot_samples, in_event_loop
from support.sidecar import SidecarProcess, wait_for


def labelled(folder):
    return [file.parts[-3] for file in (folder / "labelled").rglob("*") if file.is_file()]


async def refuse_writes(rig, refuse=True):
    await rig.sidecar.database.read(lambda db: db.execute(f"PRAGMA query_only = {refuse}"))


@in_event_loop
async def test_a_refused_dismissal_changes_neither_case_nor_ban_nor_label(tmp_path, monkeypatch):
    def no_room(*_):
        raise Q2SentryError("no space left")

    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "bot", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        await rig.casework.decide(1, "confirmed", "admin")
        await rig.ban("case 1")
        # As on a full disk, everything but the end of the transaction works.
        fail = "CREATE TEMP TRIGGER fail AFTER DELETE ON bans BEGIN SELECT RAISE(FAIL, 'full'); END"
        await rig.sidecar.database.read(lambda db: db.execute(fail))
        with pytest.raises(StorageError):
            await rig.sidecar.bans.dismiss(1, "admin", lift=True)
        for _ in range(2):
            assert (rig.case(1).status, len(rig.banned())) == ("confirmed", 1)
            assert labelled(tmp_path) == ["bot"]
            await rig.restart(crash=True)

        with monkeypatch.context() as patch:
            patch.setattr(labels, "write_track", no_room)
            await rig.sidecar.bans.dismiss(1, "admin", lift=True)
        assert (labelled(tmp_path), rig.casework.unsaved()) == (
            [],
            ["the labelled track of case 1"],
        )
        assert "not filed for training" in str(rig.sidecar.problems())
        await rig.sidecar.save()
        assert (labelled(tmp_path), rig.casework.unsaved()) == (["human"], [])


@in_event_loop
async def test_a_number_is_not_reused_where_not_even_an_empty_file_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(unsaved_cases, "note", lambda *_: False)
    async with Rig(tmp_path) as rig:
        game, numbers = rig.plug_in(), []
        for slot in range(3):
            await refuse_writes(rig, slot < 2)
            game.join(slot, "speeder", SPEEDING)
            await rig.run(6)
            numbers += [case.id for case in rig.cases()]
            game.leave(slot)
            await rig.restart(crash=True)
        assert len(set(numbers)) == len(numbers) == 3


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_names_what_it_loses_and_no_number_is_used_twice(tmp_path, how):
    def case_of(name, slot):
        game.join(slot, name, SPEEDING)
        game.hurry(5)
        return wait_for(lambda: (sidecar.player(name) or {}).get("case"))

    with SidecarProcess(tmp_path / "state") as sidecar:
        with live_game(sidecar) as game:
            assert case_of("saved", 0) == 1
            resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (8192, 8192))
            assert case_of("lost", 1) == 2
            assert sidecar.cli("kick", "lost", "--ban-minutes", 5).returncode == 0
        assert sidecar.stop(how) == (1 if how == signal.SIGTERM else -how)
        if how == signal.SIGTERM:
            assert "not saved: case 2 on 'lost'; " in sidecar.log
            assert "a ban on 'lost'" in sidecar.log
        with live_game(sidecar.start()) as game:
            assert "cases 2 to 2 could not be saved" in sidecar.log
            assert case_of("next", 2) == 3
        assert sidecar.stop() == 0
