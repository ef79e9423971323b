"""Lists the files to read and their labels: from an index, from folders, or from decided cases."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from q2sentry.base.bundled import bundled
from q2sentry.base.csv_files import NoHeaderError, read_table
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.sources.recordings.file_names import named_like_match, visit_of
from q2sentry.sources.recordings.folders import find_recordings

INDEX_NAME = "index.csv"
_LABELS = ("human", "bot")
_RECORDED_PEOPLE, _RECORDED_BOTS = "players", "server-bots"


@dataclass(frozen=True)
class LabelledFile:
    """A file to read, and what is known about it."""

    path: Path
    label: str
    group: str = ""  # Empty where the content must decide.
    family: str = ""
    game: str = ""
    map: str = ""
    note: str = ""
    slot: int | None = None  # None for everybody in a demo.
    row: str = ""  # The index and line that list it.
    required: bool = False  # It was named, and not only found in a folder.
    for_aim_only: bool = False


def index_of(source: Path | None) -> Path | None:
    """The index that `source` is or holds."""
    if source is not None and source.is_dir():
        return source / INDEX_NAME if (source / INDEX_NAME).exists() else None
    return source


def list_sources(
    source: Path | None, human: Sequence[Path], bot: Sequence[Path]
) -> list[LabelledFile]:
    folders = [*((path, "human") for path in human), *((path, "bot") for path in bot)]
    index = index_of(source)
    if source is not None and index is None:
        inside = [(source / name, name) for name in ("human", "bot") if (source / name).is_dir()]
        if not inside:
            raise Q2SentryError(
                f"{source} holds no {INDEX_NAME} and no human or bot folder. "
                "Say what its recordings are with --human or --bot."
            )
        folders += inside
    listed = list_index(index) if index else []
    if index and not listed:
        raise Q2SentryError(f"{index} lists no recordings")
    for path, label in folders:
        if not (found := list_folder(path, label)):
            raise Q2SentryError(f"{path} holds no demo or track file")
        listed += found
    return listed


def list_cases(state: StateDir) -> list[LabelledFile]:
    """The tracks of dismissed and confirmed cases."""
    folders = {"human": state.labelled("human"), "bot": state.labelled("bot")}
    return [
        item
        for label, path in folders.items()
        if path.is_dir()
        for item in list_folder(path, label)
    ]


def list_shared_movement() -> list[LabelledFile]:
    return list_shared("corpus") + list_shared("network_bots")


def list_shared(name: str) -> list[LabelledFile]:
    """A folder that the shipped models learnt from. It lies beside a checkout."""
    checkout = bundled("models").parent
    index = checkout.parent / "shared" / name / INDEX_NAME
    if not (checkout / "pyproject.toml").is_file() or not index.is_file():
        raise Q2SentryError(
            f"no recordings were given, and there is no ../shared/{name} beside a checkout.\n"
            "Give folders of demos or track files with --human DIR and --bot DIR, or an index.csv."
        )
    return list_index(index)


def list_index(index: Path) -> list[LabelledFile]:
    """An index with a `fight` column in place of `file` lists fight folders."""
    try:
        column, rows = "fight", read_table(index, ("fight", "label"))
    except NoHeaderError:
        column, rows = "file", read_table(index, ("file", "label"))
    listed = []
    for line, row in rows:
        where = f"{index}, line {line}"
        if (label := row["label"].lower()) not in _LABELS:
            raise Q2SentryError(f"{where}: the label must be human or bot")
        if not row[column] or "\0" in row[column]:
            raise Q2SentryError(f"{where}: the {column}'s name is missing or unusable")
        listed.append(
            LabelledFile(
                index.parent / row[column].replace("\\", "/"),
                label,
                **{name: row.get(name, "") for name in ("group", "family", "map", "note")},
                game=row.get("game", "").lower(),
                slot=_slot(row["slot"], where) if row.get("slot") else None,
                row=where,
                required=True,
                for_aim_only=column == "fight",
            )
        )
    return listed


def _slot(cell: str, where: str) -> int:
    """A spreadsheet may save 2 as 2.0 or 2,00."""
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer():
            return int(number)
    raise Q2SentryError(f"{where}: the slot must be a whole number, not {cell!r}")


def list_folder(root: Path, label: str) -> list[LabelledFile]:
    """A first-level subfolder is one group. `root` may also be a single file.

    A sidecar's folder holds people and bots. Only its matches and those of that label are listed.
    """
    if not root.exists():
        raise Q2SentryError(f"{root} does not exist")
    if label == "human" and root.name == _RECORDED_BOTS:
        raise Q2SentryError(f"{root} holds the server's own bots. Give it as --bot.")
    found = {path: path.relative_to(root).parts for path in find_recordings([root]).files}
    mixed = any(_RECORDED_BOTS in parts or named_like_match(p.name) for p, parts in found.items())
    listed = []
    for path, parts in found.items():
        is_bot = _RECORDED_BOTS in parts
        is_visitor = mixed and not is_bot and visit_of(path.name)
        if is_bot if label == "human" else is_visitor:
            continue
        if is_bot or (_RECORDED_PEOPLE in parts and visit_of(path.name)):
            parts = parts[parts.index(_RECORDED_BOTS if is_bot else _RECORDED_PEOPLE) + 1 :]
        group = parts[0] if len(parts) > 1 else ""
        listed.append(LabelledFile(path, label, group, required=not parts))
    return listed
