"""Reads the database for a command, without changing it, whether or not a sidecar runs."""

import sqlite3
from contextlib import closing
from pathlib import Path

from q2sentry.base.errors import Q2SentryError
from q2sentry.moderation.case import Case
from q2sentry.store.cases import load_book
from q2sentry.store.migrations.schema import migrate


def read_cases(file: Path) -> list[Case] | None:
    """None where there is no database."""
    try:
        file.lstat()
        with (
            closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as stored,
            closing(sqlite3.connect(":memory:")) as copy,
        ):
            stored.backup(copy)  # One consistent state, which may be migrated.
            copy.row_factory = sqlite3.Row
            migrate(copy)
            return list(load_book(copy))
    except FileNotFoundError:
        return None
    except (sqlite3.Error, OSError, ValueError, Q2SentryError) as error:
        raise Q2SentryError(f"cannot read the cases in {file}: {error}") from error
