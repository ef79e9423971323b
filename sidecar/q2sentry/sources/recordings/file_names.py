"""What a file's name says. It names players and exports, and never decides the format."""

import re
from pathlib import PurePosixPath
from typing import Literal

from q2sentry.events import Visit

_DEMOS = (".dm2", ".mvd2", ".mvd")
_TABLES = (".csv", ".tsv")
_KNOWN = (*_DEMOS, *_TABLES, ".txt", ".gz", ".zip", ".pkz", ".jsonl", ".hits", ".commands")
Part = Literal["track", "commands", "hits"]
# One player's files lie side by side, and differ only in these endings.
_ENDINGS: dict[Part, tuple[str, str]] = {
    "track": (".csv.gz", ".csv"),
    "commands": (".commands.csv.gz", ".commands.csv"),
    "hits": (".hits.jsonl.gz", ".hits.jsonl"),
}
_RECORDED = re.compile(r"\d{8}-\d{6}_[\w-]*-\d+v(\d{1,9})_([0-9a-f]{10})")


def less_extensions(name: str) -> str:
    """`duel.v2.mvd2.gz` gives `duel.v2`: a dot in a date or a version is no extension."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.suffix.lower() not in _KNOWN:
        return path.stem if path.suffix[1:].isalpha() else path.name
    while path.suffix.lower() in _KNOWN:
        path = PurePosixPath(path.stem)
    return path.name


def visit_of(name: str) -> Visit | None:
    """From the name that `serve --record` gives a track or its hits."""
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
