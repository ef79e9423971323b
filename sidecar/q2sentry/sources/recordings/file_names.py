"""What a file's name says. It names players and exports, and never decides the format."""

import re
from pathlib import PurePosixPath

from q2sentry.events import Visit

_DEMOS = (".dm2", ".mvd2", ".mvd")
_TABLES = (".csv", ".tsv")
_KNOWN = (*_DEMOS, *_TABLES, ".txt", ".gz", ".zip", ".pkz", ".jsonl", ".hits")
_TRACK_ENDINGS = (".csv.gz", ".csv")
_HITS_ENDINGS = (".hits.jsonl.gz", ".hits.jsonl")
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


def twin_names(name: str) -> list[str]:
    """What the hits of this track would be called, or the track of these hits."""
    for own, other in ((_TRACK_ENDINGS, _HITS_ENDINGS), (_HITS_ENDINGS, _TRACK_ENDINGS)):
        for ending in own:
            if name.endswith(ending):
                return [name.removesuffix(ending) + each for each in other]
    return []


def named_like_hits(name: str) -> bool:
    return name.endswith(_HITS_ENDINGS)


def named_like_demo(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_DEMOS)


def named_like_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_TABLES)
