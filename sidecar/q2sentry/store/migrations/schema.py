"""The database's layout. A released migration never changes: add another to the list."""

import sqlite3
from collections.abc import Callable

from q2sentry.store.migrations import detector_state, version_1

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

_VERSION_2 = """
ALTER TABLE cases ADD detector TEXT NOT NULL DEFAULT 'movement';
ALTER TABLE cases ADD has_evidence INTEGER NOT NULL DEFAULT 1;
ALTER TABLE cases ADD demo TEXT;
UPDATE cases SET detector = CASE WHEN reason LIKE 'claimed %' THEN 'speed' ELSE 'aim' END
    WHERE kind = 'aim';
CREATE TABLE findings (
    id TEXT PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    details TEXT NOT NULL
);
CREATE INDEX findings_by_case ON findings (case_id);
CREATE TABLE exhibits (
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    finding_id TEXT NOT NULL,
    details BLOB NOT NULL,
    track BLOB NOT NULL,
    samples INTEGER NOT NULL,
    UNIQUE (case_id, finding_id)
);
INSERT INTO exhibits SELECT case_id, 'version 1', details, track, 0 FROM evidence;
DROP TABLE evidence;
CREATE TABLE visits (
    player_id TEXT NOT NULL,
    name TEXT NOT NULL,
    server TEXT NOT NULL,
    address BLOB NOT NULL,
    first_seen_at REAL NOT NULL,
    last_seen_at REAL NOT NULL,
    UNIQUE (player_id, name)
);
CREATE INDEX visits_by_address ON visits (address);
ALTER TABLE bans ADD reason TEXT NOT NULL DEFAULT '';
ALTER TABLE bans ADD name TEXT NOT NULL DEFAULT '';
ALTER TABLE bans ADD case_id INTEGER;
ALTER TABLE bans ADD added_at REAL;
ALTER TABLE bans ADD added_by TEXT NOT NULL DEFAULT '';
ALTER TABLE bans ADD spared TEXT NOT NULL DEFAULT '[]';
UPDATE bans SET spared = (
    SELECT json_group_array(id) FROM players
    WHERE json_valid(details) AND json_extract(details, '$.address') = bans.address
    AND NOT EXISTS (
        SELECT 1 FROM audit WHERE action = 'kicked' AND instr(detail, '(id ' || players.id)
    )
);
DROP INDEX window_chunks_in_order;
ALTER TABLE window_chunks RENAME TO history;
ALTER TABLE history RENAME live_samples TO until;
ALTER TABLE history ADD detector TEXT NOT NULL DEFAULT 'movement';
CREATE UNIQUE INDEX history_in_order ON history (player_id, detector, until, since);
"""

_VERSION_3 = """
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    case_id INTEGER REFERENCES cases ON DELETE CASCADE,
    text TEXT NOT NULL
);
ALTER TABLE findings ADD sequel TEXT;
ALTER TABLE bans ADD exceptions TEXT NOT NULL DEFAULT '[]';
ALTER TABLE bans ADD id TEXT NOT NULL DEFAULT '';
UPDATE bans SET id = 'ban-' || lower(hex(randomblob(5)));
CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    token_hash TEXT NOT NULL,
    added_at REAL NOT NULL,
    added_by TEXT NOT NULL
);
CREATE TABLE ban_lists (id BLOB PRIMARY KEY);
ALTER TABLE cases ADD origin TEXT NOT NULL DEFAULT 'detector';
ALTER TABLE cases ADD opened_by TEXT;
CREATE TABLE records (
    player_id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    first_seen_at REAL NOT NULL,
    last_seen_at REAL NOT NULL,
    findings INTEGER NOT NULL,
    details BLOB NOT NULL
);
CREATE TABLE record_exhibits (
    player_id TEXT PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    details BLOB NOT NULL
);
CREATE TABLE appearances (
    player_id TEXT NOT NULL,
    file TEXT NOT NULL,
    server TEXT NOT NULL,
    map TEXT NOT NULL,
    started_at REAL NOT NULL,
    PRIMARY KEY (player_id, file)
) WITHOUT ROWID;
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    player_id TEXT NOT NULL,
    case_id INTEGER REFERENCES cases ON DELETE CASCADE,
    at REAL NOT NULL,
    author TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX notes_by_player ON notes (player_id);
CREATE TABLE watches (
    player_id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    address TEXT NOT NULL,
    seen_at REAL NOT NULL,
    reason TEXT NOT NULL,
    added_at REAL NOT NULL,
    added_by TEXT NOT NULL
);
CREATE TABLE habits (player_id TEXT PRIMARY KEY, mouse_step REAL, commands_per_s REAL);
CREATE TABLE links (
    one TEXT NOT NULL,
    other TEXT NOT NULL,
    same INTEGER NOT NULL,
    PRIMARY KEY (one, other)
);
"""

# Each is a script, and what SQL alone cannot do.
MIGRATIONS: tuple[tuple[str, Callable[[sqlite3.Connection], None] | None], ...] = (
    (_VERSION_1, None),
    (_VERSION_2, version_1.migrate_rows),
    (_VERSION_3, detector_state.migrate_rows),
)


class NewerSchema(sqlite3.DatabaseError):
    pass


def migrate(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise NewerSchema(
            f"a newer q2sentry wrote it (schema {version}; this release reads {len(MIGRATIONS)})"
        )
    for number, (script, convert) in enumerate(MIGRATIONS[version:], start=version + 1):
        with database:  # Whole or not at all.
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number};")
            if convert:
                convert(database)
