"""Turns what releases 0.1 and 0.2 saved of their detectors into today's forms."""

import contextlib
import json
import sqlite3
from collections.abc import Callable
from typing import Any

from q2sentry.base.errors import Q2SentryError
from q2sentry.store.packing import pack, unpack

_DAMAGE = (Q2SentryError, ValueError, LookupError, TypeError, AttributeError)

# By detector: what it saved of a player, as the states that it now declares.
_PLAYER_STATES: dict[str, Callable[[Any], dict[str, Any]]] = {}


def migrate_rows(database: sqlite3.Connection) -> None:
    """A damaged row is left as it is, for whoever loads it to report."""
    for player_id, details in database.execute("SELECT id, details FROM players").fetchall():
        with contextlib.suppress(*_DAMAGE):
            player: Any = json.loads(details if isinstance(details, str) else unpack(details))
            for name, old in player["detectors"].items():
                if old and name in _PLAYER_STATES:
                    player["detectors"][name] = _PLAYER_STATES[name](old)
            packed = pack(json.dumps(player).encode())
            database.execute("UPDATE players SET details = ? WHERE id = ?", (packed, player_id))
