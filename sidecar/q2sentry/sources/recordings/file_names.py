"""What a file's name says. It names players and exports, and never decides the format."""

import calendar
import re
import time
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from q2sentry.events import Match, Track, Visit

MATCH_ENDING = ".q2match"
_DEMOS = (".dm2", ".mvd2", ".mvd")
_TABLES = (".csv", ".tsv")
_KNOWN = (
    *_DEMOS,
    *_TABLES,
    ".txt",
    ".gz",
    ".zip",
    ".pkz",
    ".jsonl",
    ".hits",
    ".commands",
    MATCH_ENDING,
)
Part = Literal["track", "commands", "hits"]
# One player's files lie side by side, and differ only in these endings.
_ENDINGS: dict[Part, tuple[str, str]] = {
    "track": (".csv.gz", ".csv"),
    "commands": (".commands.csv.gz", ".commands.csv"),
    "hits": (".hits.jsonl.gz", ".hits.jsonl"),
}
_RECORDED = re.compile(r"\d{8}-\d{6}_[\w-]*-\d+v(\d{1,9})_([0-9a-f]{10})")
_STAMP = "%Y%m%d-%H%M%S"
_MATCH = re.compile(r"(\d{8}-\d{6})_([A-Za-z0-9-]*)_[A-Za-z0-9-]*_([0-9a-f]{16})-(\d{1,10})")


class MatchName(NamedTuple):
    begun_at: float
    server: str
    game: int
    first_tick: int


def slug(text: str) -> str:
    """Any text, made fit for a part of a file's name."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:24]


def name_for_match(match: Match, at: float, first_tick: int) -> str:
    stamp = time.strftime(_STAMP, time.gmtime(at))
    where = f"{slug(match.server)}_{slug(match.map_name)}"
    return f"{stamp}_{where}_{match.game:016x}-{first_tick}{MATCH_ENDING}"


def match_named(name: str) -> MatchName | None:
    """From the name that a sidecar gives a match file."""
    found = _MATCH.fullmatch(less_extensions(name)) if named_like_match(name) else None
    if not found:
        return None
    try:
        begun_at = calendar.timegm(time.strptime(found[1], _STAMP))
    except ValueError:
        return None
    return MatchName(begun_at, found[2], int(found[3], 16), int(found[4]))


def named_like_match(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(MATCH_ENDING)


def less_extensions(name: str) -> str:
    """`duel.v2.mvd2.gz` gives `duel.v2`: a dot in a date or a version is no extension."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.suffix.lower() not in _KNOWN:
        return path.stem if path.suffix[1:].isalpha() else path.name
    while path.suffix.lower() in _KNOWN:
        path = PurePosixPath(path.stem)
    return path.name


def name_for_visit(track: Track) -> str:
    """For a track out of a match. `visit_of` reads it, and such names sort in the order of play."""
    assert track.match and track.visit
    stamp = time.strftime(_STAMP, time.gmtime(track.match.started_at))
    return (
        f"{stamp}_{slug(track.name)}-{track.span[0]:010}v{track.visit.number}_{track.visit.visitor}"
    )


def visit_of(name: str) -> Visit | None:
    """From the name of one visitor's exported or recorded track, commands or hits."""
    match = _RECORDED.fullmatch(less_extensions(name))
    return Visit(match[2], int(match[1])) if match else None


def part_named(name: str) -> Part | None:
    return next((part for part in reversed(_ENDINGS) if name.endswith(_ENDINGS[part])), None)


def names_of_parts(name: str) -> dict[Part, list[str]]:
    """What each of a player's files may be called, given the name of one."""
    if not (own := part_named(name)):
        return {}
    stem = name.removesuffix(".gz").removesuffix(_ENDINGS[own][1])
    return {
        part: [name] if part == own else [stem + ending for ending in endings]
        for part, endings in _ENDINGS.items()
    }


def named_like_demo(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_DEMOS)


def named_like_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_TABLES)
