"""A target for backups. One is unpacked whole and inside its folder, or else it is refused."""

import contextlib
import io
import json
import sqlite3
import tempfile
import zipfile
from pathlib import Path

from fuzz.targets import Target, mutate
from q2sentry.base.state_dir import StateDir
from q2sentry.service.backups import unpacked
from q2sentry.store.backup_file import BadBackup
from q2sentry.store.migrations.schema import migrate

_ODD_NAMES = ["../x", "/x", "key/x", "q2sentry.sqlite-wal", "sessions", "a//b", "a\n", "x" * 300]


def packed(files, made_at=1.8e9):
    contents = {"made_at": made_at, "files": dict.fromkeys(files, 1.8e9)}
    members = {f"state/{name}": content for name, content in files.items()}
    return _zipped({"q2sentry-backup": "1\n", **members, "contents.json": json.dumps(contents)})


def sound_files():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA page_size = 512")
        migrate(database)
        database.execute("INSERT INTO accounts VALUES ('Ann', 'admin', 'hash', 0, 'admin')")
        database.commit()
        return {"q2sentry.sqlite": database.serialize(), "key": b"0", "labelled/bot/a/b": b"1"}


def _zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _mutate(data, chance):
    """Mostly inside a member, since a zip's checksums stop nearly every other change."""
    if (how := chance.random()) < 0.4:
        return mutate(data, chance)
    files = sound_files()
    if how < 0.5:
        return packed(files | {chance.choice(_ODD_NAMES): b""})
    with zipfile.ZipFile(io.BytesIO(packed(files))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = chance.choice([*members, "state/q2sentry.sqlite"])
    return _zipped(members | {name: mutate(members[name], chance)})


def _check(data, folder):
    with tempfile.TemporaryDirectory(dir=folder) as outer:
        (inner := Path(outer, "state")).mkdir()
        try:
            contents, _ = unpacked(io.BytesIO(data), StateDir(inner), 0)
        except BadBackup as error:
            assert str(error).isprintable()
            return "refused"
        finally:
            assert list(Path(outer).iterdir()) == [inner]
        found = {str(path.relative_to(inner)) for path in inner.rglob("*") if path.is_file()}
        assert found == set(contents.files)
        return "read"


BACKUPS = Target(_check, lambda: [packed(sound_files())], mutate=_mutate)
