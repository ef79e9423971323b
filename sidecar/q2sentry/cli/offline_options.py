"""The options that `scan`, `aim`, `train` and `evaluate` share. Cheap to import."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from q2sentry.sources.maps import MapSearch

SEED = 2008


class RecipeName(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


AimModelOption = Annotated[
    str | None,
    typer.Option(
        "--aim-model", metavar="F", help="An aim model file, or default. Without it, serve's."
    ),
]
MapsOption = Annotated[
    Path | None,
    typer.Option(
        "--maps",
        metavar="DIR",
        help="Where to find maps, if not near the demos or in a game's folder.",
    ),
]
SourceArgument = Annotated[
    Path | None,
    typer.Argument(
        metavar="[SOURCE]",
        help="An index.csv, a folder with one, or a folder with human and bot folders in it.",
        show_default=False,
    ),
]
HumanOption = Annotated[
    list[Path] | None,
    typer.Option("--human", metavar="PATH", help="Recordings of people: a subfolder per person."),
]
BotOption = Annotated[
    list[Path] | None,
    typer.Option("--bot", metavar="PATH", help="Recordings of bots: a subfolder per game."),
]
AddOption = Annotated[
    bool | None,
    typer.Option(
        "--add/--from-scratch",
        help="Add to what the shipped model knows (the default for folders), or start from "
        "nothing (the default for an index).",
        show_default=False,
    ),
]
LeaveOutOption = Annotated[
    list[str] | None,
    typer.Option("--leave-out", metavar="NAME_OR_ID", help="A player to leave out. Repeatable."),
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**31, metavar="N", help="Seeds every random choice.")
]


def search_maps(given: Path | None) -> "MapSearch":
    from q2sentry.base.terminal import warn
    from q2sentry.install.search import engine_homes
    from q2sentry.sources.maps import MapSearch, installed_games

    maps = MapSearch(given, [Path(), *engine_homes(), *installed_games()])
    for warning in maps.warnings:
        warn(warning)
    return maps
