"""Reads labelled recordings, from an index or from folders, and groups them by who played."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from q2sentry.base.csv_files import NoHeaderError, read_table
from q2sentry.base.errors import Q2SentryError
from q2sentry.events import Track
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.reading import Recording, read_each

INDEX_NAME = "index.csv"
_LABELS = ("human", "bot")
_RECORDED_BOTS = "server-bots"
_NAMES_SHOWN = 10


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


@dataclass(frozen=True, eq=False)
class LabelledTrack:
    track: Track
    is_bot: bool
    group: str  # One person or one bot game. Never on both sides of a split.
    family: str = ""
    game: str = "q2"
    map: str = ""
    note: str = ""
    recording: str = ""  # Where it was read, for messages.
    origin: tuple[Recording, Path] | None = None  # With everybody else in it, and its file.

    @property
    def title(self) -> str:
        return self.recording or self.group

    @property
    def stuck(self) -> bool:
        return self.is_bot and "stuck" in self.note.split()


@dataclass
class Corpus:
    entries: list[LabelledTrack] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def by_group(entries: Iterable[LabelledTrack]) -> dict[str, list[LabelledTrack]]:
    groups: dict[str, list[LabelledTrack]] = {}
    for entry in entries:
        groups.setdefault(entry.group, []).append(entry)
    return groups


def some_of(names: Iterable[str]) -> str:
    """For a message: the first few different names, and how many more there are."""
    different = list(dict.fromkeys(names))
    more = len(different) - _NAMES_SHOWN
    return ", ".join(different[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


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
    """A first-level subfolder is one group. `root` may also be a single file."""
    if not root.exists():
        raise Q2SentryError(f"{root} does not exist")
    if label == "human" and _RECORDED_BOTS in (root.name, *(p.name for p in root.glob("*"))):
        raise Q2SentryError(
            f"{root} holds the server's own bots. Give recordings/players as --human, "
            f"and recordings/{_RECORDED_BOTS} as --bot."
        )
    listed = []
    for path in find_recordings([root]).files:
        parts = path.relative_to(root).parts
        listed.append(
            LabelledFile(path, label, parts[0] if len(parts) > 1 else "", required=not parts)
        )
    return listed


def read_corpus(listed: Sequence[LabelledFile], step: Callable[[], None] = lambda: None) -> Corpus:
    """A bad file is an error if it was named, and a warning if it was only found in a folder."""
    corpus = Corpus()
    recordings: dict[Path, list[Recording]] = {}
    taken: dict[int, LabelledTrack] = {}  # By the id of the track, which may be listed twice.
    for item in listed:
        if (file := item.path.resolve()) not in recordings:
            recordings[file] = list(_read(item, corpus.warnings))
        for entry in _label(item, recordings[file], corpus.warnings):
            first = taken.setdefault(id(entry.track), entry)
            if first.is_bot != entry.is_bot:
                raise Q2SentryError(f"{entry.recording} is labelled both human and bot")
            if first is not entry and item.row:
                corpus.warnings.append(
                    f"{item.row}: {entry.recording} counts once, as first listed"
                )
        step()
    corpus.entries += taken.values()
    return corpus


def _read(item: LabelledFile, warnings: list[str]) -> Iterator[Recording]:
    for recording in read_each(item.path):
        if isinstance(recording, Recording):
            warnings += recording.warnings
            yield recording
        elif item.required:
            raise recording
        else:
            warnings.append(f"{recording}; left out")


def _label(
    item: LabelledFile, recordings: Sequence[Recording], warnings: list[str]
) -> Iterator[LabelledTrack]:
    everybody = [(recording, track) for recording in recordings for track in recording.tracks]
    # A track file has one player, whatever slot they had in the demo that it came from.
    chosen = [(r, t) for r, t in everybody if not _from_demo(t) or item.slot in (None, t.slot)]
    if item.row and not chosen:
        slots = ", ".join(map(str, sorted({track.slot for _, track in everybody})))
        cause = (
            f"in slot {item.slot} of {item.path}, only in {slots}" if slots else f"in {item.path}"
        )
        raise Q2SentryError(f"{item.row}: nobody plays {cause}")
    for recording, track in chosen:
        name = recording.name + f", slot {track.slot}" * _from_demo(track)
        if track.caveat:
            warnings.append(f"{name}: {track.caveat}; left out")
            continue
        if item.label == "bot":
            # `scan --export` names the tracks of one game <game>__<slot>.
            group = item.group or recording.stem.rsplit("__", 1)[0]
        else:
            group = item.group or (track.name if _from_demo(track) else recording.stem)
        facts = item.family, item.game or "q2", item.map, item.note
        origin = recording, item.path
        yield LabelledTrack(
            track, item.label == "bot", f"{item.label}/{group}", *facts, name, origin
        )


def _from_demo(track: Track) -> bool:
    return track.frame_ticks is not None
