"""The one SQLite file. All work on it runs in one thread, so the event loop never waits."""

import asyncio
import contextlib
import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from q2sentry.base.errors import Q2SentryError
from q2sentry.store.migrations import copies
from q2sentry.store.migrations.schema import MIGRATIONS, NewerSchema, migrate

log = logging.getLogger(__name__)

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]

_MAX_BACKLOG = 10_000
_LOG_BYTES = 16 << 20


class StorageError(Q2SentryError):
    pass


class Database:
    """If the file cannot be used, it is left untouched and a database in memory stands in."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.problem: str | None = None
        self.on_disk = True
        self.just_migrated = False
        self.writes_dropped = 0
        self._failures = 0
        self._backlog: deque[tuple[Work[object], str]] = deque()
        self._catching_up = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        try:
            self._connection, self.just_migrated = _open(file)
        except (sqlite3.Error, OSError) as error:
            self._stand_in(error)

    async def read(self, work: Work[T]) -> T:
        return await self._run(work, writes=False)

    async def write(self, work: Work[T]) -> T:
        """One transaction, kept wherever the database is: on disk, or else in memory."""
        return await self._run(work, writes=True)

    async def write_durably(self, work: Work[T]) -> T:
        """For what an admin is told has been saved."""
        if not self.on_disk:
            raise StorageError(f"not saved: {self.problem}")
        await self.catch_up()  # Or an older write could undo this one.
        return await self.write(work)

    async def write_eventually(self, work: Work[object], what: str = "a record") -> None:
        """For what has already happened: a failed write waits its turn in `catch_up`."""
        if len(self._backlog) < _MAX_BACKLOG:
            self._backlog.append((work, what))
        else:
            self.writes_dropped += 1
        await self.catch_up()

    async def catch_up(self) -> None:
        async with self._catching_up:
            while self._backlog:
                try:
                    await self.write(self._backlog[0][0])
                except StorageError:
                    return
                self._backlog.popleft()

    def unsaved(self) -> list[str]:
        """What still waits for the disk."""
        return list(dict.fromkeys(what for _, what in self._backlog))

    async def empty_log(self) -> None:
        """The write-ahead log keeps the old form of every page, with what was erased from it."""
        await self.write(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall())

    async def load(self, work: Work[T]) -> T:
        """A read at start-up, which is where damage deep in the file first shows."""
        try:
            return await self.read(work)
        except StorageError as error:
            self._connection.close()
            self._stand_in(error.__cause__ or error)
            return await self.read(work)

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Calls a problem over once all the writes inside succeed. One small one proves little."""
        failures = self._failures
        with contextlib.suppress(StorageError):  # Already logged.
            yield
        if self.problem and self.on_disk and self._failures == failures:
            log.info("%s takes writes again", self.file)
            self.problem = None

    def close(self) -> None:
        self._thread.shutdown()
        self._connection.close()

    async def _run(self, work: Work[T], *, writes: bool) -> T:
        def transaction() -> T:
            with self._connection:
                return work(self._connection)

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, transaction)
        except (sqlite3.Error, OSError) as error:
            problem = f"cannot {'write to' if writes else 'read'} {self.file}: {_cause(error)}"
            if problem != self.problem:
                log.error("%s. Detection goes on.", problem)
            self.problem = problem
            self._failures += 1
            raise StorageError(problem) from error

    def _stand_in(self, error: BaseException) -> None:
        self.on_disk = False
        self.problem = f"cannot use {self.file}: {_cause(error)}"
        log.error(
            "%s. Detection goes on, but nothing is saved and nobody is kicked automatically.",
            self.problem,
        )
        self._connection, self.just_migrated = _open(None)


@contextlib.contextmanager
def overwriting(database: sqlite3.Connection) -> Iterator[None]:
    """Overwrites what is erased inside, which is too slow for the checkpoints' constant churn."""
    database.execute("PRAGMA secure_delete = ON")
    try:
        yield
    finally:
        database.execute("PRAGMA secure_delete = FAST")


def _open(file: Path | None) -> tuple[sqlite3.Connection, bool]:
    """Also says whether an earlier release wrote it."""
    if file and not file.exists():
        file.touch(mode=0o600)  # It holds players' addresses.
    connection = sqlite3.connect(file or ":memory:", check_same_thread=False)
    try:
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if file:
            copies.keep_if_outdated(connection, file)
        migrate(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        # A page that changes many times while it is in the log is copied out of it only once.
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // 4096}")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        connection.execute("PRAGMA secure_delete = FAST")
        # A statement of many rows would otherwise copy each page that it changes to a file.
        connection.execute("PRAGMA temp_store = MEMORY")
        # Only a write shows that the file is read-only.
        connection.executescript("BEGIN IMMEDIATE; DELETE FROM bans WHERE 0; COMMIT;")
    except (sqlite3.Error, OSError):
        connection.close()
        raise
    return connection, 0 < version < len(MIGRATIONS)


def _cause(error: BaseException) -> str:
    if isinstance(error, NewerSchema):
        return f"{error}; upgrade q2sentry"
    if isinstance(error, OSError):
        return str(error.strerror).lower()
    cures = {
        "SQLITE_FULL": "the disk is full; free some space",
        "SQLITE_IOERR": "the disk is full or failing",
        "SQLITE_READONLY": "it is read-only; let this user write to the state directory",
        "SQLITE_CANTOPEN": "it cannot be opened; let this user write to the state directory",
        "SQLITE_CORRUPT": "it is damaged; restore it or move it away, then restart",
        "SQLITE_NOTADB": "it is damaged; restore it or move it away, then restart",
    }
    family = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    return cures.get(family, str(error))
