"""Reads labelled recordings, from an index or from folders, and groups them by who played."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from q2sentry.base.csv_files import read_table
from q2sentry.base.errors import Q2SentryError
from q2sentry.events import Track
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import named_like_demo
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.reading import read_each

INDEX_NAME = "index.csv"
_LABELS = ("human", "bot")
_RECORDED_BOTS = "server-bots"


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
    slot: str = ""
    required: bool = False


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


def list_index(index: Path) -> list[LabelledFile]:
    listed = []
    for line, row in read_table(index, ("file", "label")):
        cells = {name: row.get(name, "") for name in ("group", "family", "map", "note", "slot")}
        cells |= {name: row.get(name, "").lower() for name in ("label", "game")}
        if cells["label"] not in _LABELS:
            raise Q2SentryError(f"{index}, line {line}: the label must be human or bot")
        if not row["file"] or "\0" in row["file"]:
            raise Q2SentryError(f"{index}, line {line}: the file's name is missing or unusable")
        listed.append(LabelledFile(index.parent / row["file"], **cells, required=True))
    return listed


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
    labels: dict[tuple[Path, str], str] = {}
    for item in listed:
        key = (item.path.resolve(), item.slot)
        if key not in labels:
            _read(item, corpus)
        if labels.setdefault(key, item.label) != item.label:
            raise Q2SentryError(f"{item.path} is labelled both human and bot")
        step()
    return corpus


def _read(item: LabelledFile, corpus: Corpus) -> None:
    for recording in read_each(item.path):
        if isinstance(recording, RecordingError):
            if item.required:
                raise recording
            corpus.warnings.append(f"{recording}; left out")
            continue
        corpus.warnings += recording.warnings
        is_demo = named_like_demo(recording.name)
        for track in recording.tracks:
            if track.caveat or (is_demo and item.slot not in ("", str(track.slot))):
                continue
            if item.label == "bot":
                # `scan --export` names the tracks of one game <game>__<slot>.
                group = item.group or recording.stem.rsplit("__", 1)[0]
            else:
                group = item.group or (track.name if is_demo else recording.stem)
            corpus.entries.append(
                LabelledTrack(
                    track,
                    item.label == "bot",
                    f"{item.label}/{group}",
                    item.family,
                    item.game or "q2",
                    item.map,
                    item.note,
                    recording.name + f", slot {track.slot}" * is_demo,
                )
            )
