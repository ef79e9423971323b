"""Finds people in a database and erases one, in today's layout or in a copy of an earlier one."""

import ast
import contextlib
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import display_name
from q2sentry.moderation.erasure import ERASED, Person, Sighting
from q2sentry.moderation.networks import as_network
from q2sentry.store import visits
from q2sentry.store.database import overwriting
from q2sentry.store.packing import unpack
from q2sentry.store.records import packed, unpacked

Row = dict[str, Any]
# Gives a row's new values, or None to delete it.
Edit = Callable[[Row], Row | None]

# How the audit log names a visitor.
_VISITOR = re.compile(r"""('(?:[^'\\]|\\.)*'|"[^"]*") \(id ([0-9a-f]{10})\b""")
_ONLY_THEIRS = {
    "players": "id",
    **dict.fromkeys(("visits", "history", "window_chunks", "habits", "watches"), "player_id"),
}


def sightings(database: sqlite3.Connection) -> list[Sighting]:
    seen = [
        Sighting(v.player_id, v.name, v.address, v.first_seen_at, v.last_seen_at)
        for v in (visits.every(database) if "visits" in _tables(database) else ())
    ]
    accused = {}
    for row in _rows(database, "cases"):
        at, accused[row["id"]] = row["opened_at"], row["player_id"]
        seen.append(Sighting(row["player_id"], row["name"], row["address"], at, at, row["id"]))
    for row in _rows(database, "records", "player_id, name, first_seen_at, last_seen_at"):
        times = row["first_seen_at"], row["last_seen_at"]
        seen.append(Sighting(row["player_id"], row["name"], "", *times))
    # The rest say nothing of which name was the last.
    for row in _rows(database, "watches"):
        seen.append(Sighting(row["player_id"], row["name"], row["address"], 0, 0))
    for row in _rows(database, "bans"):
        if row.get("name") and (network := as_network(row["address"])):
            player_id = accused.get(row["case_id"], "")
            seen.append(Sighting(player_id, row["name"], str(network.network_address), 0, 0))
    for row in _rows(database, "audit", "detail"):
        for name, player_id in _VISITOR.findall(row["detail"]):
            with contextlib.suppress(SyntaxError, ValueError):
                seen.append(Sighting(player_id, ast.literal_eval(name), "", 0, 0))
    for row in _rows(database, "players"):
        with contextlib.suppress(Q2SentryError, ValueError, LookupError):
            details = row["details"]
            saved = json.loads(details if isinstance(details, str) else unpack(details))
            name, at = display_name(saved["name"].encode("latin-1")), row["seen_at"]
            seen.append(Sighting(row["id"], name, saved["address"], at, at))
    return seen


def links(database: sqlite3.Connection) -> dict[str, list[str]]:
    same = defaultdict(list)
    for one, other in database.execute("SELECT one, other FROM links WHERE same"):
        same[one].append(other)
    return same


def bans_on(database: sqlite3.Connection, person: Person, now: float) -> list[str]:
    """The addresses of those in force."""
    rows = _rows(database, "bans")
    return [row["address"] for row in rows if row["until"] > now and _is_their_ban(row, person)]


def mentions(database: sqlite3.Connection, person: Person) -> bool:
    """For one who has no sightings. A mere word in somebody's note is not known to be a name."""
    places = (("audit", "address"), ("bans", "address"), ("allowlist", "network"))
    if person.addresses:
        stored = {row[column] for table, column in places for row in _rows(database, table, column)}
        return any(map(person.lives_at, stored))
    quoted = tuple(repr(name).lower() for name in person.names)  # As a ban's entry begins.
    if any(row["detail"].lower().startswith(quoted) for row in _rows(database, "audit", "detail")):
        return True
    for table in ("exhibits", "record_exhibits"):
        for row in _rows(database, table, "details"):
            with contextlib.suppress(Q2SentryError):
                if any(
                    person.may_be(each["name"], 0) for each in _actors(unpacked(row["details"]))
                ):
                    return True
    return False


def erase(database: sqlite3.Connection, person: Person, now: float, *, lift_ban: bool) -> None:
    """Their cases and records stay, without a name."""
    tables = _tables(database)
    theirs = "IN (SELECT value FROM json_each(:ids))"
    ids = {"ids": json.dumps(person.ids)}
    with overwriting(database):
        for table in tables & _ONLY_THEIRS.keys():
            database.execute(f"DELETE FROM {table} WHERE {_ONLY_THEIRS[table]} {theirs}", ids)
        if "links" in tables:
            database.execute(f"DELETE FROM links WHERE one {theirs} OR other {theirs}", ids)
        for table, edit in _Edits(person, now, lift_ban).by_table().items():
            _apply(database, table, edit)


def compact(database: sqlite3.Connection) -> bool:
    """Free pages and the write-ahead log keep old rows. False if a reader holds the log."""
    database.execute("VACUUM")
    return not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


class _Edits:
    def __init__(self, person: Person, now: float, lift_ban: bool) -> None:
        self._person, self._now, self._lift_ban = person, now, lift_ban

    def by_table(self) -> dict[str, Edit]:
        return {
            "cases": self._case,
            "audit": self._audit_entry,
            "bans": self._ban,
            "allowlist": self._allowance,
            "records": self._record,
            "notices": lambda row: {
                "text": self._person.out_of_line(row["text"], **self._own(row))
            },
            "notes": lambda row: {"text": self._person.out_of_words(row["text"], **self._own(row))},
            "watches": lambda row: {"reason": self._person.out_of_words(row["reason"])},
            **dict.fromkeys(("exhibits", "evidence", "record_exhibits"), self._exhibit),
        }

    def _own(self, row: Row) -> dict[str, bool]:
        person = self._person
        return {
            "theirs": row.get("player_id") in person.ids or row.get("case_id") in person.case_ids
        }

    def _case(self, row: Row) -> Row:
        own = self._own(row)
        changed = {"name": ERASED, "address": ""} if own["theirs"] else {}
        if row.get("origin") == "hand":
            changed["reason"] = self._person.out_of_words(row["reason"], **own)
        return changed

    def _audit_entry(self, row: Row) -> Row:
        person, detail, address = self._person, row["detail"], row["address"]
        there = bool(address) and person.lives_at(address)
        theirs = self._own(row)["theirs"] or person.is_subject_of(detail)
        theirs = theirs or (there and any(repr(name) in detail for name in person.names))
        scrub = person.out_of_words if row["action"] == "allowed" else person.out_of_line
        gone = there and (theirs or person.is_alone_at(address))
        return {"detail": scrub(detail, theirs=theirs), "address": "" if gone else address}

    def _ban(self, row: Row) -> Row | None:
        theirs = _is_their_ban(row, self._person)
        if theirs and (self._lift_ban or row["until"] <= self._now):
            return None
        if "reason" not in row:
            return {}
        reason = self._person.out_of_words(row["reason"], theirs=theirs)
        return {"reason": reason, "name": "" if theirs else row["name"]}

    def _allowance(self, row: Row) -> Row | None:
        person, network = self._person, row["network"]
        if person.is_alone_at(network):
            return None
        return {"note": person.out_of_words(row["note"], theirs=person.lives_at(network))}

    def _record(self, row: Row) -> Row | None:
        if not self._own(row)["theirs"]:
            return {}
        changed = self._exhibit(row)
        return None if changed is None else changed | {"name": ERASED}

    def _exhibit(self, row: Row) -> Row | None:
        try:
            details = unpacked(row["details"])
        except Q2SentryError:  # Nobody can read it, but part of it may be whole.
            return None if self._own(row)["theirs"] else {}
        person, player = self._person, details["player"]
        # A case also takes the findings of others who follow a short visit from its address.
        theirs = self._own(row)["theirs"] or player.get("id") in person.ids
        actors = _actors(details)
        before = repr((player, details.get("warnings"), [actor["name"] for actor in actors]))
        if theirs:
            player |= {"name": ERASED} | {key: [] for key in ("earlier_names",) if key in player}
            player |= {key: None for key in ("address",) if key in player}
        for number, actor in enumerate(actors):  # The suspect is the first.
            bystander = number > 0 and person.may_be(actor["name"], details["taken_at"])
            if bystander or (theirs and (number == 0 or actor["name"] in person.names)):
                actor["name"] = ERASED
        if "file" in player:  # A demo is often named after its players.
            player["file"] = person.out_of_words(player["file"], theirs=theirs)
            said = details["warnings"]
            details["warnings"] = [person.out_of_words(each, theirs=theirs) for each in said]
        after = repr((player, details.get("warnings"), [actor["name"] for actor in actors]))
        return {} if after == before else {"details": packed(details)}


def _actors(details: Row) -> list[Row]:
    return list((details.get("footage") or {}).get("actors", ()))


def _is_their_ban(row: Row, person: Person) -> bool:
    if not person.lives_at(row["address"]):
        return row.get("case_id") in person.case_ids
    name = row.get("name")
    return name in person.names if name else person.is_alone_at(row["address"])


def _apply(database: sqlite3.Connection, table: str, edit: Edit) -> None:
    changes = []
    for row in _rows(database, table, "rowid AS rowid, *"):
        new = edit(row)
        if new is None or any(row[column] != value for column, value in new.items()):
            changes.append((row["rowid"], new))
    for rowid, new in changes:
        if new is None:
            database.execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
        else:
            columns = ", ".join(f"{column} = ?" for column in new)
            database.execute(
                f"UPDATE {table} SET {columns} WHERE rowid = ?", [*new.values(), rowid]
            )


def _rows(database: sqlite3.Connection, table: str, columns: str = "*") -> Iterator[Row]:
    if table in _tables(database):
        yield from map(dict, database.execute(f"SELECT {columns} FROM {table}"))


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
