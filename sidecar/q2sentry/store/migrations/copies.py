"""The copy of a database that is kept before a migration, so that the admin can go back."""

import logging
import sqlite3
from pathlib import Path

from q2sentry.base.files import replacing
from q2sentry.store.migrations.schema import MIGRATIONS

log = logging.getLogger(__name__)

KEPT_DAYS = 30


def keep_if_outdated(database: sqlite3.Connection, file: Path) -> None:
    """Raises if there is no room for it, so that nothing is migrated without one."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not 0 < version < len(MIGRATIONS):
        return
    copy = file.with_stem(f"{file.stem}.schema-{version}")
    with replacing(copy, mode=0o600) as draft:
        database.execute("VACUUM INTO ?", [str(draft.name)])
    log.warning(
        "migrating the database from schema %d to %d. A copy is kept for %d days as %s: to go "
        "back to the earlier release, stop the sidecar and rename it to %s.",
        *(version, len(MIGRATIONS), KEPT_DAYS, copy, file.name),
    )


def beside(file: Path) -> list[Path]:
    return sorted(file.parent.glob(f"{file.stem}.schema-*{file.suffix}"))
