"""A database that is not the running sidecar's own: copying it, checking it and summing it up."""

import contextlib
import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from q2sentry.store.audit import AuditEntry
from q2sentry.store.migrations.schema import MIGRATIONS, NewerSchema

# A damaged file can make SQLite's own complaint undecodable.
ERRORS = (sqlite3.Error, UnicodeError)


@dataclass(frozen=True)
class Holdings:
    """What admins have decided. Each thing is in words, by what identifies it."""

    accounts: dict[str, str] = field(default_factory=dict)
    bans: dict[str, str] = field(default_factory=dict)
    allowlist: dict[str, str] = field(default_factory=dict)
    cases: dict[str, str] = field(default_factory=dict)
    later_actions: Counter[str] = field(default_factory=Counter)
    last_case: int = 0


def files_of(database: Path) -> list[Path]:
    """The database last. SQLite replays the others onto whatever file has its name."""
    return [database.with_name(database.name + end) for end in ("-wal", "-shm", "-journal", "")]


def copy(database: Path, to: Path) -> None:
    """As of one moment, with what is still in the write-ahead log, whoever is writing."""
    with _opened(database) as source:
        source.execute("VACUUM INTO ?", [str(to.absolute())])


def check(database: Path) -> None:
    with _opened(database) as found:
        (version,) = found.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise NewerSchema("a newer q2sentry wrote it; upgrade")
        kinds = {kind for (kind,) in found.execute("SELECT type FROM sqlite_master")}
        if version < 1 or kinds - {"table", "index"}:
            raise sqlite3.DatabaseError("it is not q2sentry's")
        if found.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")


def holdings(database: Path, now: float, since: float) -> Holdings:
    """Of any schema, since a backup may be from before an upgrade."""
    with _opened(database) as found:
        found.row_factory = sqlite3.Row
        tables = {name for (name,) in found.execute("SELECT name FROM sqlite_master")}

        def listed(query: str, *values: float) -> dict[str, str]:
            return {str(key): str(words) for key, words in found.execute(query, values)}

        accounts = "SELECT token_hash, name || ' (' || role || ')' FROM accounts"
        actions = found.execute("SELECT action FROM audit WHERE at > ?", [since])
        last_case = "SELECT coalesce(max(CAST(seq AS INT)), 0) FROM sqlite_sequence WHERE name = ?"
        return Holdings(
            listed(accounts) if "accounts" in tables else {},
            listed("SELECT address, address FROM bans WHERE until > ?", now),
            listed("SELECT network, network FROM allowlist"),
            listed("SELECT id || ' ' || status, id || ' (' || status || ')' FROM cases"),
            Counter(str(action) for (action,) in actions),
            found.execute(last_case, ["cases"]).fetchone()[0],
        )


def mark_restored(database: Path, entry: AuditEntry, last_case: int) -> None:
    """No case's number is given out twice, since links to it may be on Discord."""
    with _opened(database) as found, found:
        entry.save(found)
        found.execute("DELETE FROM sqlite_sequence WHERE name = 'cases'")
        found.execute("INSERT INTO sqlite_sequence VALUES ('cases', ?)", [last_case])


@contextlib.contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    uri = f"{database.absolute().as_uri()}?mode=rw"
    with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=30)) as connection:
        yield connection
