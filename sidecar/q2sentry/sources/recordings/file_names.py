"""What a file's name says. It names players and exports, and never decides the format."""

from pathlib import PurePosixPath

_DEMOS = (".dm2", ".mvd2", ".mvd")
_TABLES = (".csv", ".tsv")
_KNOWN = (*_DEMOS, *_TABLES, ".txt", ".gz", ".zip", ".pkz")


def less_extensions(name: str) -> str:
    """`duel.v2.mvd2.gz` gives `duel.v2`: a dot in a date or a version is no extension."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.suffix.lower() not in _KNOWN:
        return path.stem if path.suffix[1:].isalpha() else path.name
    while path.suffix.lower() in _KNOWN:
        path = PurePosixPath(path.stem)
    return path.name


def named_like_demo(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_DEMOS)


def named_like_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_TABLES)
