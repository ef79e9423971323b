"""The options that `train` and `evaluate` share. Cheap to import."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

SEED = 2008


class RecipeName(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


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
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**31, metavar="N", help="Seeds every random choice.")
]
