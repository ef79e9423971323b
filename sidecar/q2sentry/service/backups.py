"""Backs the state directory up, whether or not the sidecar runs, and restores it."""

import contextlib
import fnmatch
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from q2sentry.base.dates import DATE
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.state_dir import StateDir
from q2sentry.base.text import printable
from q2sentry.service import instance
from q2sentry.sources.recordings.file_names import MATCH_ENDING
from q2sentry.store import backup_file, snapshots
from q2sentry.store.audit import RESTORED, AuditEntry
from q2sentry.store.backup_file import BadBackup
from q2sentry.store.migrations.copies import KEPT_DAYS
from q2sentry.store.snapshots import Holdings

log = logging.getLogger(__name__)

_REPLACED = "before-restore-{}.backup"
_DRAFTS = ".*.part"
# A restore removes these where the backup lacks them. It leaves alone what an admin put there.
_OUR_OWN = ("labelled/*", "model.npz", "aim.npz", "*.previous.npz")
_MOST_NAMED = 20


@dataclass(frozen=True)
class Made:
    holdings: Holdings
    files: int
    left_out: list[str]


def back_up(state: StateDir, target: Path, *, change_user: bool = True) -> Made:
    """A running sidecar must not `change_user`, since that holds for all its threads."""
    if not os.access(state.database_file, os.R_OK):
        raise Q2SentryError(f"{state.path} holds no database that you may read; check --state-dir")
    with attempting(f"write {target}"):
        target = Path(os.path.realpath(target))
        if target.exists() and not (target.is_file() and _is_backup_or_empty(target)):
            raise Q2SentryError(f"{target} exists and is no backup, so it is left alone")
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(target.parent) as scratch:
            copy, now = scratch / state.database_file.name, time.time()
            try:
                snapshots.copy(state.database_file, copy)
                snapshots.check(copy)
                held = snapshots.holdings(copy, now, now)
            except snapshots.ERRORS as error:
                raise Q2SentryError(f"cannot back up {state.database_file}: {error}") from error
            return Made(held, *_write(state, target, [copy], change_user=change_user))


def restore(
    state: StateDir, source: Path, actor: str, go_on: Callable[[list[str]], bool]
) -> Path | None:
    """`go_on` hears what would change, before anything does. Returns where the old state is."""
    if instance.is_running(state):
        raise Q2SentryError(f"a sidecar is using {state.path}. Stop it first.")
    with attempting(f"read {source}"):
        if source.exists() and not source.is_file():
            raise Q2SentryError(f"{source} is no file")
        stream = source.open("rb")
    with (
        stream,
        instance.exclusive(state),
        instance.as_owner(state),
        attempting(f"restore into {state.path}"),
        scratch_in(state.path) as for_new,
        scratch_in(state.path) as for_old,
    ):
        new, old, now = StateDir(for_new), StateDir(for_old), time.time()
        try:
            contents, coming = unpacked(stream, new, now)
        except BadBackup as error:
            raise Q2SentryError(f"{source} {error}. Nothing was changed.") from error
        going = _copy_if_readable(state, old, now, contents.made_at)
        made = datetime.fromtimestamp(contents.made_at, UTC).strftime(DATE)
        changes = [f"The backup is from {made}.", *_changes(going, coming), *_secrets(state, new)]
        if not go_on(changes):
            return None
        entry = AuditEntry(now, actor, RESTORED, f"from {made}")
        try:
            last_case = max(coming.last_case, going.last_case if going else 0)
            snapshots.mark_restored(new.database_file, entry, last_case)
        except snapshots.ERRORS as error:
            raise Q2SentryError(f"cannot restore into {state.path}: {error}") from error
        kept = _set_aside(state, (old if going else state).database_file, now)
        _swap_in(state, new, list(contents.files))
        return kept


def unpacked(stream: BinaryIO, new: StateDir, now: float) -> tuple[backup_file.Contents, Holdings]:
    """Raises BadBackup unless all of it is sound."""
    contents = backup_file.unpack(stream, new.path)
    database = new.database_file.name
    if database not in contents.files or not all(
        name == database or _belongs(new, name) for name in contents.files
    ):
        raise BadBackup("does not hold a sound state directory")
    try:
        snapshots.check(new.database_file)
        return contents, snapshots.holdings(new.database_file, now, now)
    except snapshots.ERRORS as error:
        raise BadBackup(f"holds a database that cannot be used: {printable(str(error))}") from error


def purge_replaced(state: StateDir, now: float) -> None:
    """What a restore set aside holds addresses, so it is not kept for ever."""
    for file in state.path.glob(_REPLACED.format("*")):
        with contextlib.suppress(OSError):
            if now - file.stat().st_mtime > KEPT_DAYS * 86_400:
                file.unlink()
                log.info("erased %s, which is %d days old", file, KEPT_DAYS)


def _write(
    state: StateDir, target: Path, databases: list[Path], *, change_user: bool = False
) -> tuple[int, list[str]]:
    left_out: list[str] = []

    def files() -> Generator[tuple[str, BinaryIO]]:
        for file in databases:
            with file.open("rb") as stream:
                yield file.name, stream
        # As its owner, or a link in there could make root copy any file.
        with instance.as_owner(state) if change_user else contextlib.nullcontext():
            yield from _plain_files(state, left_out)

    try:
        with replacing(target, mode=0o600) as draft, contextlib.closing(files()) as all_files:
            return len(backup_file.write(draft, all_files, time.time()).files), left_out
    except BadBackup as error:
        raise Q2SentryError(f"{state.path} {error} for a backup") from error


def _plain_files(state: StateDir, left_out: list[str]) -> Iterator[tuple[str, BinaryIO]]:
    for name in _names_in(state, state.path):
        path = state.path / name
        if not (backup_file.is_storable(name) and path.is_file()):
            left_out += [printable(name)] * os.path.lexists(path)
            continue
        # A labelled track goes when its case is reopened, which may be just now.
        with (
            attempting(f"read {path}"),
            contextlib.suppress(FileNotFoundError),
            path.open("rb") as stream,
        ):
            if not backup_file.is_backup(stream):
                yield name, stream


def _names_in(state: StateDir, folder: Path) -> Iterator[str]:
    with attempting(f"read {folder}"):
        paths = sorted(folder.iterdir())
    for path in paths:
        if _belongs(state, name := path.relative_to(state.path).as_posix()):
            is_folder = path.is_dir() and not path.is_symlink()
            yield from _names_in(state, path) if is_folder else [name]


def _belongs(state: StateDir, name: str) -> bool:
    """Sessions stay out, since a restore must not sign a browser back in."""
    database = snapshots.files_of(state.database_file)
    apart = (state.recordings, state.sessions_file, state.announcement_file, *database)
    parts = name.split("/")
    return not (
        parts[0] in ("lost+found", *(path.name for path in apart))
        or name.endswith(MATCH_ENDING)
        or fnmatch.filter(parts, _DRAFTS)
    )


def _is_backup_or_empty(file: Path) -> bool:
    with file.open("rb") as stream:
        return backup_file.is_backup(stream) or not stream.read(1)


@contextlib.contextmanager
def scratch_in(inside: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=inside) as folder:
        yield Path(folder)


def _copy_if_readable(state: StateDir, copy: StateDir, now: float, since: float) -> Holdings | None:
    """SQLite deletes the log of a database that it finds unusable, so only the copy is opened."""
    if not state.database_file.exists():
        return Holdings()
    for file in filter(Path.exists, snapshots.files_of(state.database_file)):
        shutil.copyfile(file, copy.path / file.name)
    try:
        return snapshots.holdings(copy.database_file, now, since)
    except snapshots.ERRORS:
        return None


def _changes(going: Holdings | None, coming: Holdings) -> Iterator[str]:
    if going is None:
        yield "The present database cannot be read, so all that the backup holds is listed."
        going = Holdings()
    for label, before, after in (
        ("Accounts", going.accounts, coming.accounts),
        ("Bans", going.bans, coming.bans),
        ("Allowlist entries", going.allowlist, coming.allowlist),
        ("Cases", going.cases, coming.cases),
    ):
        # Every account is named, since each is somebody who can sign in.
        most = len(before) + len(after) if label == "Accounts" else _MOST_NAMED
        for what, these, others in (("come back", after, before), ("go", before, after)):
            if words := [words for key, words in these.items() if key not in others]:
                rest = f" and {len(words) - most} more" if words[most:] else ""
                yield f"{label} that {what}: {printable(', '.join(words[:most]))}{rest}."
    if later := going.later_actions:
        tally = ", ".join(f"{action} ({count})" for action, count in later.most_common())
        yield f"The audit log loses: {printable(tally)}."
    if any(action.startswith("erased") and action != "erased the evidence" for action in later):
        yield "Players who were erased since then come back. Run `q2sentry erase` for them again."


def _secrets(state: StateDir, new: StateDir) -> Iterator[str]:
    for file, effect in (
        (state.key_file, "Run `q2sentry plugin install` where a plugin has the present one"),
        (state.admin_token_file, "Whoever has the earlier one is an admin again"),
        (state.read_token_file, "Whoever has the earlier one can read again"),
    ):
        earlier = new.path / file.name
        if file.is_file() and earlier.is_file() and file.read_bytes() != earlier.read_bytes():
            yield f"The backup's {file.name} replaces a different one. {effect}."


def _set_aside(state: StateDir, database: Path, now: float) -> Path | None:
    """As a backup, so that restoring it takes this restore back."""
    databases = list(filter(Path.exists, snapshots.files_of(database)))
    if not databases and not any(_names_in(state, state.path)):
        return None
    kept = state.path / _REPLACED.format(f"{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S-%f}")
    _write(state, kept, databases)
    return kept


def _swap_in(state: StateDir, new: StateDir, names: list[str]) -> None:
    stale = set(_names_in(state, state.path)).difference(names)
    for pattern in _OUR_OWN:
        for name in fnmatch.filter(stale, pattern):
            (state.path / name).unlink(missing_ok=True)
    for file in snapshots.files_of(state.database_file)[:-1]:
        file.unlink(missing_ok=True)
    _sync(state.path)  # The old log must be gone before the new database is there.
    for name in names:
        for parent in reversed(Path(name).parents):
            (state.path / parent).mkdir(mode=0o700, exist_ok=True)
        shutil.move(new.path / name, state.path / name)
    _sync(state.path)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
