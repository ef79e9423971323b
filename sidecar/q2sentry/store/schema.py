"""The database's layout. A released migration never changes: add another to the list."""

import sqlite3

_VERSION_1 = """
CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    player_id TEXT NOT NULL,
    server TEXT NOT NULL,
    slot INTEGER NOT NULL,
    name TEXT NOT NULL,
    address TEXT NOT NULL,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    opened_at REAL NOT NULL,
    status TEXT NOT NULL,
    decided_at REAL,
    decided_by TEXT
);
CREATE TABLE evidence (
    case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
    details BLOB NOT NULL,
    track BLOB NOT NULL
);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    address TEXT NOT NULL,
    case_id INTEGER
);
CREATE TABLE allowlist (
    network TEXT PRIMARY KEY,
    note TEXT NOT NULL,
    added_at REAL NOT NULL,
    added_by TEXT NOT NULL
);
CREATE TABLE bans (address TEXT PRIMARY KEY, until REAL NOT NULL);
CREATE TABLE halted_servers (name TEXT PRIMARY KEY);
CREATE TABLE servers (name TEXT PRIMARY KEY, heard_at REAL NOT NULL, details TEXT NOT NULL);
CREATE TABLE players (
    id TEXT PRIMARY KEY,
    details TEXT NOT NULL,
    live_samples INTEGER NOT NULL,
    seen_at REAL NOT NULL
);
CREATE TABLE window_chunks (
    player_id TEXT NOT NULL,
    live_samples INTEGER NOT NULL,
    since INTEGER NOT NULL,
    chunk BLOB NOT NULL
);
CREATE UNIQUE INDEX window_chunks_in_order ON window_chunks (player_id, live_samples, since);
CREATE TABLE hit_contexts (
    rater TEXT NOT NULL,
    context TEXT NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (rater, context)
);
"""

MIGRATIONS = (_VERSION_1,)


class NewerSchema(sqlite3.DatabaseError):
    pass


def migrate(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise NewerSchema(
            f"a newer q2sentry wrote it (schema {version}; this release reads {len(MIGRATIONS)})"
        )
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
