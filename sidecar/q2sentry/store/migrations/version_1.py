"""Turns what the first release stored into today's forms."""

import contextlib
import json
import re
import sqlite3
import zlib
from typing import Any

from q2sentry.ratings.context import FRAMING

_DAMAGE = (ValueError, LookupError, TypeError)


def migrate_rows(database: sqlite3.Connection) -> None:
    """A damaged row is left as it is, for whoever loads it to report."""
    games = {}
    for player_id, details in database.execute(
        "SELECT id, details FROM players ORDER BY seen_at"
    ).fetchall():
        with contextlib.suppress(*_DAMAGE):
            old = json.loads(details)
            games[old["server"]] = old["connection"][0]
            new = json.dumps(_player(old))
            database.execute("UPDATE players SET details = ? WHERE id = ?", (new, player_id))
    for name, details in database.execute("SELECT name, details FROM servers").fetchall():
        with contextlib.suppress(*_DAMAGE):
            old = json.loads(details)
            server = {
                "own_name": re.sub(r"#\d+$", "", name),
                "place": None,
                "game": games.get(name, 0),
                "replay": old["replay"],
                "detectors": {"hits": old["hits"]},
            }
            update = "UPDATE servers SET details = ? WHERE name = ?"
            database.execute(update, (json.dumps(server), name))
    for row, state in database.execute("SELECT rowid, state FROM hit_contexts").fetchall():
        update = "UPDATE hit_contexts SET state = ? WHERE rowid = ?"
        database.execute(update, (hit_context(state), row))


def hit_context(blob: bytes) -> bytes:
    """Version 1 had its checksum at the end, and the same content."""
    sound = zlib.crc32(blob[:-4]).to_bytes(4, "little") == blob[-4:]
    return FRAMING.seal(blob[6:-4]) if sound and blob.startswith(b"Q2HC\x01\x00") else blob


def exhibit(old: dict[str, Any]) -> dict[str, Any]:
    """A case's evidence. It stays in the database as it was written, and is converted when read."""
    player, movement = old["player"], old["movement"]
    parts = [{"part": "sentence", "text": text} for text in movement["sentences"]]
    score = "none yet" if player["score"] is None else f"{player['score']:+.2f}"
    facts = {"Score": score, "Samples lost": f"{player['feed_loss']:.0%}"}
    parts.append({"part": "facts", "facts": facts | {"Model": movement["model"]}})
    if movement["path"]:
        parts.append({"part": "path", "runs": movement["path"]})
    if movement["scores"]:
        series = {"title": "Score over time", "caption": "Higher is more bot-like."}
        points = {"points": movement["scores"], "limit": movement["threshold"]}
        parts.append({"part": "series", **series, **points})
    parts.append({"part": "scatter", **movement["plane"]})
    parts += [{"part": "histogram", **each} for each in movement["histograms"]]

    sections: dict[str, list[Any]] = {}
    examined = {}
    for finding in player["aim"]:
        name = "speed" if finding["check"] == "speed" else "aim"
        examined[name] = {"state": "found", "reason": finding["detail"]}
        texts = (f"{finding['detail'].capitalize()}.", *finding["examples"])
        sections[name] = [
            *sections.get(name, ()),
            *({"part": "sentence", "text": t} for t in texts),
        ]
    state = {"bot": "found", "human": "clear"}.get(player["verdict"], "undecided")
    examined["movement"] = {"state": state, "reason": player["reason"]}
    examined.setdefault("aim", {"state": "undecided", "reason": "the first release did not say"})
    sections = (
        {"movement": parts} | sections if state == "found" else sections | {"movement": parts}
    )
    if old["recent_hits"]:
        grades = ", ".join(f"{n} {grade}" for grade, n in player["hits"]["grades"].items())
        sections["hits"] = [
            {"part": "sentence", "text": f"{player['hits']['hits']} hits: {grades}."},
            {"part": "impacts", "hits": old["recent_hits"]},
        ]
    return {
        **{key: old[key] for key in ("taken_at", "map", "replay")},
        "player": player | {"examined": examined, "findings": []},
        "finding": None,
        "sections": sections,
    }


def _player(old: dict[str, Any]) -> dict[str, Any]:
    hits, aim = old.pop("hits"), old.pop("aim")
    detectors = {"hits": hits and hits | {"server": old["server"]}}
    if aim:
        findings = aim.pop("findings")
        if speed := findings.pop("speed", None):
            claimed_s, passed_s = map(float, re.findall(r"\d+\.\d", speed["detail"]))
            excess = {"claimed_s": claimed_s, "passed_s": passed_s, "tick": speed["tick"]}
            detectors["speed"] = {"timed_ticks": round(10 * passed_s), "excess": excess}
        claims = {
            check: {**each, "reason": each["detail"], "moments": [each["tick"]]}
            for check, each in findings.items()
        }
        detectors["aim"] = aim | {"claims": claims}
    return old | {"detectors": detectors}
