"""Backing the state directory up, and restoring it."""

import contextlib
import gzip
import itertools
import os
import sqlite3
import stat
import tempfile
import threading
import time
import zipfile
from pathlib import Path

import pytest

from fuzz.fuzz_backups import BACKUPS, packed, sound_files
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.service import backups
from q2sentry.service.accounts import Accounts
from q2sentry.sources.feed import ban_list, wire
from q2sentry.store import backup_file
from support.evening import flag_a_bot, live_game
from support.game import SPEEDING, Rig, in_event_loop
from support.sidecar import SidecarProcess, wait_for

DATA = Path(__file__).parents[1] / "data"


def restore(folder, file, *, go_on=True):
    """What it said, and where it kept the earlier state."""
    said = []
    kept = backups.restore(StateDir(folder), file, "admin", lambda told: said.extend(told) or go_on)
    return "\n".join(said), kept


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def state(tmp_path):
    (folder := tmp_path / "state").mkdir()
    return folder


def test_a_backup_taken_under_load_restores_whole_after_kill_9(tmp_path):
    file, done, banned = tmp_path / "night.backup", threading.Event(), []

    def keep_banning():
        for number in itertools.takewhile(lambda _: not done.is_set(), range(5000)):
            address = f"10.0.{number // 250}.{number % 250}"
            assert sidecar.act("POST", "/v1/bans", {"target": address})[0] == 200
            banned.append(address)
            time.sleep(0.01)

    with SidecarProcess(tmp_path / "state", umask=0o022) as sidecar:
        with live_game(sidecar) as game:
            case = flag_a_bot(sidecar, game)["case"]
            sidecar.act("POST", f"/v1/cases/{case}/confirm")
            anna = sidecar.act("POST", "/v1/users", {"name": "Anna", "role": "moderator"})[1]
            evidence = sidecar.get(f"/v1/cases/{case}")["evidence"]
            game.join(1, "latecomer")
            wait_for(lambda: sidecar.player("latecomer"))
            (load := threading.Thread(target=keep_banning)).start()
            try:
                before = wait_for(lambda: banned[:])
                made = sidecar.cli("backup", file)
                refused = sidecar.cli("restore", file)
            finally:
                done.set()
                load.join()
            sidecar.act("DELETE", "/v1/users/Anna")
        sidecar.kill()
        assert (made.returncode, made.stderr, stat.S_IMODE(file.stat().st_mode)) == (0, "", 0o600)
        assert "Stop it first" in refused.stderr
        assert (sidecar.state.path / "q2sentry.sqlite-wal").stat().st_size > 0

        said = sidecar.cli("restore", file).stdout
        assert "Accounts that come back: Anna (moderator)." in said
        assert "Bans that go: 10.0." in said
        sidecar.start()
        bans = [ban["address"] for ban in sidecar.get("/v1/bans")["bans"]]
        assert bans == banned[: len(bans)] and len(before) <= len(bans) < len(banned)
        assert sidecar.get("/v1/audit?q=banned")["total"] == len(bans)
        status, again = sidecar.request("GET", f"/v1/cases/{case}", token=anna["token"])
        assert (status, again["status"]) == (200, "confirmed")
        assert sidecar.get(f"/v1/cases/{case}")["evidence"] == evidence
        assert sidecar.get("/v1/history?q=latecomer")["total"] == 1
        assert len(list(sidecar.state.labelled("bot").rglob("*.gz"))) == 1
    with contextlib.closing(sqlite3.connect(sidecar.state.database_file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@in_event_loop
async def test_a_restore_says_what_changes_and_can_be_taken_back(state, tmp_path):
    async with Rig(state) as rig:
        StateDir(state).secret(state / "admin.token", create=True)
        game, accounts = rig.plug_in(), Accounts(rig.sidecar.audit, rig.clock)
        await accounts.add("Anna", "admin", "admin")
        await rig.ban("192.0.2.1")
        backups.back_up(StateDir(state), tmp_path / "b")
        await accounts.remove("Anna", "admin")
        await accounts.add("Ben", "viewer", "admin")
        await rig.sidecar.bans.lift("192.0.2.1", "admin")
        await rig.sidecar.audit.note("admin", "erased", "a player")
        game.join(0, "speeder", SPEEDING)
        await rig.run(5)
    for name in ("admin.token", "model.npz", "notes.txt"):
        (state / name).write_text("later")
    before = files_in(state)
    said, _ = restore(state, tmp_path / "b", go_on=False)
    assert files_in(state) == before
    for words in (
        "Accounts that come back: Anna (admin).\nAccounts that go: Ben (viewer).",
        "Bans that come back: 192.0.2.1.\nCases that go: 1 (open).",
        "Players who were erased since then come back.",
        "admin.token replaces a different one",
    ):
        assert words in said

    _, kept = restore(state, tmp_path / "b")
    assert ((state / "model.npz").exists(), (state / "notes.txt").exists()) == (False, True)
    async with Rig(state) as rig:
        assert (list(rig.banned()), (await rig.actions())[-1]) == (
            ["192.0.2.1"],
            "restored a backup",
        )
        rig.plug_in().join(0, "another", SPEEDING)
        await rig.run(5)
        assert [case.id for case in rig.cases()] == [2]

    restore(state, kept)
    assert (state / "model.npz").read_text() == (state / "admin.token").read_text() == "later"
    async with Rig(state) as rig:
        assert ([case.name for case in rig.cases()], rig.banned()) == (["speeder"], {})
    backups.purge_replaced(StateDir(state), time.time() + 29 * 86_400)
    assert len(list(state.glob("before-restore-*"))) == 2
    backups.purge_replaced(StateDir(state), time.time() + 31 * 86_400)
    assert not list(state.glob("before-restore-*"))


@in_event_loop
async def test_it_holds_everything_but_matches_and_sessions_and_restores_anywhere(state, tmp_path):
    async with Rig(state):
        wanted = {"key": b"k", "aim.npz": b"a", "labelled/bot/é/case-1.csv.gz": b"t"}
        apart = ("recordings/a.csv.gz", "elsewhere/b.q2match", "sessions", "running.json")
        for name, content in (wanted | dict.fromkeys(apart, b"x")).items():
            (state / name).parent.mkdir(parents=True, exist_ok=True)
            (state / name).write_bytes(content)
        os.mkfifo(state / "pipe")
        for name in ("monday", "tuesday", "tuesday"):
            assert backups.back_up(StateDir(state), state / name).left_out == ["pipe"]
        with pytest.raises(Q2SentryError, match="is no backup"):
            backups.back_up(StateDir(state), state / "key")
    new = tmp_path / "new" / "host #1?"
    assert restore(new, state / "tuesday")[1] is None
    restored = files_in(new)
    assert restored.pop("q2sentry.sqlite") and restored == wanted
    assert not [path for path in (new, *new.rglob("*")) if path.stat().st_mode & 0o077]


@in_event_loop
async def test_a_damaged_database_is_not_backed_up_but_is_restored_over(state, tmp_path):
    async with Rig(state) as rig:
        await rig.ban("192.0.2.1")
    backups.back_up(StateDir(state), good := tmp_path / "b")
    sound = good.read_bytes()
    (state / "q2sentry.sqlite").write_text("junk " * 999)
    with pytest.raises(Q2SentryError, match="cannot back up"):
        backups.back_up(StateDir(state), good)
    assert good.read_bytes() == sound
    (state / "q2sentry.sqlite-wal").write_text("left over")
    said, kept = restore(state, good)
    assert "cannot be read" in said
    with zipfile.ZipFile(kept) as archive:
        assert archive.read("state/q2sentry.sqlite-wal") == b"left over"
    async with Rig(state) as rig:
        assert list(rig.banned()) == ["192.0.2.1"]


def newer_database():
    files = sound_files()
    content = files["q2sentry.sqlite"]
    return packed(files | {"q2sentry.sqlite": content[:60] + (99).to_bytes(4) + content[64:]})


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b"", "was not made by"),
        (lambda: sound_files()["q2sentry.sqlite"], "was not made by"),
        (lambda: packed(sound_files())[:-30], "damaged or cut short"),
        (lambda: packed(sound_files() | {"../outside": b""}), "damaged"),
        (lambda: packed(sound_files() | {"q2sentry.sqlite-wal": b""}), "sound state"),
        (lambda: packed({"key": b""}), "sound state"),
        (lambda: packed({"q2sentry.sqlite": b""}), "not q2sentry's"),
        (newer_database, "a newer q2sentry"),
        (lambda: packed(sound_files() | {"big": bytes(2 << 20)}), "past the limit"),
        (lambda: packed(sound_files() | dict.fromkeys("abcdefgh", b"")), "past the limit"),
    ],
)
def test_a_bad_backup_is_refused_and_changes_nothing(state, tmp_path, monkeypatch, make, said):
    monkeypatch.setattr(backup_file, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(backup_file, "MAX_FILES", 10)
    (state / "key").write_text("ours")
    (tmp_path / "b").write_bytes(make())
    before = files_in(tmp_path)
    with pytest.raises(Q2SentryError, match=said):
        restore(state, tmp_path / "b")
    assert files_in(tmp_path) == before


def test_mutated_backups_are_read_whole_or_refused(tmp_path):
    outcomes = BACKUPS.outcomes(100, tmp_path)
    assert outcomes["read"] > 5 and outcomes["refused"] > 50


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_the_files_to_the_directorys_owner_and_reads_no_more_than_they_can():
    with tempfile.TemporaryDirectory() as name:
        (outer := Path(name)).chmod(0o755)
        (folder := outer / "state").mkdir()
        os.chown(folder, 4321, 4321)
        (file := outer / "b").touch(mode=0o600)
        file.write_bytes(packed(sound_files()))
        restore(folder, file)
        assert {path.stat().st_uid for path in folder.rglob("*")} == {4321}
        (outer / "secret").touch(mode=0o600)
        (folder / "link").symlink_to(outer / "secret")
        with pytest.raises(Q2SentryError, match="Permission denied"):
            backups.back_up(StateDir(folder), file)
        assert os.geteuid() == 0


async def list_after(rig, game, held):
    """What a plugin that holds that list holds a moment later."""
    game.heard.clear()
    game.tell(wire.BansHeld(ban_list.id_of(held), bytes(16), 0, False))
    await rig.run(1)
    parts = [each.data for each in game.heard if isinstance(each, wire.BanListPart)]
    return parts[0] if parts else held


@pytest.mark.parametrize("lost", ["to a restore", "with the database"])
@in_event_loop
async def test_a_plugin_keeps_a_newer_list_until_an_admin_decides(state, tmp_path, lost):
    async with Rig(state) as rig:
        game = rig.plug_in()
        await rig.ban("192.0.2.1")
        older = await list_after(rig, game, bytes(16))
        backups.back_up(StateDir(state), tmp_path / "b")
        await rig.ban("2001:db8::/48", 60, "a: reason")
        newer = await list_after(rig, game, older)
        await rig.restart(crash=True)
        await rig.run(2)
        await rig.ban("192.0.2.3")
        newer = await list_after(rig, game, newer)
        assert len(ban_list.unpack(newer)) == 3
    if lost == "to a restore":
        restore(state, tmp_path / "b")
    else:
        (state / "q2sentry.sqlite").unlink()
    async with Rig(state) as rig:
        game = rig.plug_in()
        await rig.ban("192.0.2.4")
        for _ in range(2):
            await rig.restart()
            await rig.run(2)
            assert await list_after(rig, game, newer) == newer
            assert "'arena' has a newer list" in str(rig.sidecar.problems())
        await rig.sidecar.bans.import_file(newer, "admin")
        [timed] = rig.sidecar.bans.records("2001:db8::1")
        assert (timed["address"], timed["reason"]) == ("2001:db8::/48", "a: reason")
        assert timed["seconds_left"] == pytest.approx(3600, abs=60)
        await rig.sidecar.plugin_bans.replace_kept_lists(rig.sidecar.audit, "admin")
        assert len(ban_list.unpack(await list_after(rig, game, newer))) == 4
        assert rig.sidecar.problems() == []


@pytest.mark.parametrize("restored", [False, True])
@in_event_loop
async def test_an_upgrade_takes_the_plugins_over_but_a_restore_does_not(state, restored):
    held = ban_list.pack([ban_list.Entry(ban_list.Kind.BAN, 128, 1, ban_list.NEVER)])
    if restored:
        restore(state, DATA / "v3" / "state.backup")
    else:
        stored = gzip.decompress((DATA / "v2" / "q2sentry.sqlite.gz").read_bytes())
        (state / "q2sentry.sqlite").write_bytes(stored)
    async with Rig(state) as rig:
        assert [case.name for case in rig.cases()] == ["speeder", "bot"]
        assert (await list_after(rig, rig.plug_in(), held) == held) == restored
