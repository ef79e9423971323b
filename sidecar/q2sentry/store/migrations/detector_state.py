"""Turns what releases 0.1 and 0.2 saved of their detectors into today's forms."""

import contextlib
import json
import sqlite3
from collections.abc import Callable
from typing import Any

from q2sentry.base.codec import Framing
from q2sentry.base.errors import Q2SentryError
from q2sentry.store.packing import pack, unpack

_DAMAGE = (Q2SentryError, ValueError, LookupError, TypeError, AttributeError)

_WINDOW_1, _WINDOW_2 = (Framing(b"Q2SW", version, "a saved window") for version in (1, 2))
# Places in a window's chunk. Version 2 put the second opinion and the loop check after the player.
_EARNED_AT, _END_OF_PLAYER, _ADDED_BYTES = slice(32, 40), 65, 49
_WINDOW_CLAIM = {"check": "window", "reason": "moves and turns like a bot", "tick": 0}


def _sight(old: dict[str, Any]) -> dict[str, Any]:
    moments = {"starts": [m[0] for m in old["moments"]], "lengths": [m[1] for m in old["moments"]]}
    names = ("watched", "followed", "most", "recent", "followed_at")
    return {"counts": {name: old[name] for name in names} | moments, "found": old["found"]}


# By detector: what it saved of a player, as the states that it now declares.
_PLAYER_STATES: dict[str, Callable[[Any], dict[str, Any]]] = {
    "movement": lambda old: {"visitors": old},
    "second_opinion": lambda old: {"flags": old},
    "loop": lambda old: {"flags": old},
    "sight": _sight,
    "hits": lambda old: {"players": old},
    "aim": lambda old: {"shooters": old},
    "speed": lambda old: {"timed": old["timed_ticks"], "excess": old["excess"]},
}


def migrate_rows(database: sqlite3.Connection) -> None:
    """A damaged row is left as it is, for whoever loads it to report."""
    flagged = _migrate_windows(database)
    for player_id, details in database.execute("SELECT id, details FROM players").fetchall():
        with contextlib.suppress(*_DAMAGE):
            # Release 0.1 packed nothing.
            player = json.loads(details if isinstance(details, str) else unpack(details))
            states = player["detectors"]
            if player_id in flagged and not states.get("movement"):
                states["movement"] = {"claim": _WINDOW_CLAIM}
            for name in states.keys() & _PLAYER_STATES.keys():
                with contextlib.suppress(*_DAMAGE):
                    states[name] = states[name] and _PLAYER_STATES[name](states[name])
            packed = pack(json.dumps(player).encode())
            database.execute("UPDATE players SET details = ? WHERE id = ?", (packed, player_id))
    for name, details in database.execute("SELECT name, details FROM servers").fetchall():
        with contextlib.suppress(*_DAMAGE):
            server = json.loads(details)
            server["detectors"] = {"hits": {"servers": server["detectors"].get("hits")}}
            update = "UPDATE servers SET details = ? WHERE name = ?"
            database.execute(update, (json.dumps(server), name))


def window_chunk(old: bytes) -> bytes:
    """From one of version 1."""
    body = bytes(_WINDOW_1.open(old))
    return _WINDOW_2.seal(body[:_END_OF_PLAYER] + bytes(_ADDED_BYTES) + body[_END_OF_PLAYER:])


def _migrate_windows(database: sqlite3.Connection) -> set[str]:
    """Returns the players whose newest chunk holds a flag, which 0.1 kept nowhere else."""
    flagged = {}
    in_order = "SELECT rowid, player_id FROM history ORDER BY until, since"
    for row, player_id in database.execute(in_order).fetchall():
        [old] = database.execute("SELECT chunk FROM history WHERE rowid = ?", (row,)).fetchone()
        flagged[player_id] = False
        with contextlib.suppress(*_DAMAGE):  # This skips those of version 2 too.
            old = old if old.startswith(b"Q2SW") else unpack(old)
            flagged[player_id] = any(_WINDOW_1.open(old)[_EARNED_AT])
            update = "UPDATE history SET chunk = ? WHERE rowid = ?"
            database.execute(update, (pack(window_chunk(old)), row))
    return {player_id for player_id, earned in flagged.items() if earned}
