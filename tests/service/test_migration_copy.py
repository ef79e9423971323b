"""The copy that is kept before a released database is migrated."""

import contextlib
import errno
import gzip
import os
import sqlite3

import pytest

from support.game import Rig, in_event_loop
from support.needs import ROOT

DAY_S = 86_400


def released(folder, version):
    sample = ROOT / "tests" / "data" / f"v{version}" / "q2sentry.sqlite.gz"
    (file := folder / "q2sentry.sqlite").write_bytes(gzip.decompress(sample.read_bytes()))
    return file


def content(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return database.execute("PRAGMA user_version").fetchone(), sorted(database.iterdump())


def addresses(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        cases = {address for (address,) in database.execute("SELECT address FROM cases")}
        banned = {address for (address,) in database.execute("SELECT address FROM bans")}
        return cases - banned - {""}


@pytest.mark.parametrize("version", [1, 2])
@in_event_loop
async def test_it_is_whole_private_logged_and_keeps_no_address_too_long(tmp_path, caplog, version):
    file = released(tmp_path, version)
    before, copy = content(file), tmp_path / f"q2sentry.schema-{version}.sqlite"
    async with Rig(tmp_path, retention={"address_days": 5}) as rig:
        assert (content(copy), copy.stat().st_mode & 0o777) == (before, 0o600)
        assert str(copy) in caplog.text
        held = addresses(copy)
        assert held and all(address.encode() in copy.read_bytes() for address in held)
        os.utime(copy, (rig.clock.wall(),) * 2)

        rig.clock.seconds += 10 * DAY_S
        await rig.restart()
        await rig.casework.purge()
        assert not any(address.encode() in copy.read_bytes() for address in held)
        rig.clock.seconds += 21 * DAY_S
        await rig.casework.purge()
        assert not list(tmp_path.glob("*schema*"))
    assert caplog.text.count("migrating") == 1


@in_event_loop
async def test_nothing_is_migrated_without_one(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = content(file := released(tmp_path, 2))
    monkeypatch.setattr(os, "fsync", full)
    async with Rig(tmp_path) as rig:
        assert "no space left" in str(rig.sidecar.problems())
    assert (content(file), list(tmp_path.iterdir())) == (before, [file])
