"""Reads listed files into labelled tracks, and groups those by who played."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import progress, warn
from q2sentry.events import Track
from q2sentry.scan.judging import Record, in_sequences
from q2sentry.sources.recordings.file_names import named_like_match
from q2sentry.sources.recordings.reading import Recording, read_each
from q2sentry.training.data.listing import LabelledFile

_NAMES_SHOWN = 10
_WARNINGS_SHOWN = 20

# Gets a recording and each listing of its file. Returns whether it takes the recording over.
Divert = Callable[[Recording, Sequence[LabelledFile]], bool]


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
    scanned: Record | None = None  # In place of that: what a scan found and examined.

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


def deal(groups: Sequence[str], folds: int, seed: int) -> list[list[str]]:
    """The groups, shuffled into at most that many folds."""
    shuffled = np.random.default_rng(seed).permutation(sorted(set(groups))).tolist()
    return [shuffled[fold::folds] for fold in range(min(folds, len(shuffled)))]


def random_for(label: str, seed: int) -> np.random.Generator:
    """Numbers that depend on nothing else in the corpus, so that adding to it changes none."""
    return np.random.default_rng([seed, zlib.crc32(label.encode(errors="replace"))])


def some_of(names: Iterable[str]) -> str:
    """For a message: the first few different names, and how many more there are."""
    different = list(dict.fromkeys(names))
    more = len(different) - _NAMES_SHOWN
    return ", ".join(different[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def read_tracks(
    listed: Sequence[LabelledFile], divert: Divert | None = None
) -> list[LabelledTrack]:
    """`read_corpus` for a command: it shows the progress and the warnings."""
    with progress("Reading recordings", len(listed)) as step:
        corpus = read_corpus(listed, step, divert)
    for warning in corpus.warnings[:_WARNINGS_SHOWN]:
        warn(warning)
    if len(corpus.warnings) > _WARNINGS_SHOWN:
        warn(f"and {len(corpus.warnings) - _WARNINGS_SHOWN} more")
    return corpus.entries


def read_corpus(
    listed: Sequence[LabelledFile],
    step: Callable[[], None] = lambda: None,
    divert: Divert | None = None,
) -> Corpus:
    """A bad file is an error if it was named, and a warning if it was only found in a folder."""
    corpus = Corpus()
    by_file: dict[Path, list[LabelledFile]] = {}
    for item in listed:
        by_file.setdefault(item.path.resolve(), []).append(item)
    recordings: dict[Path, list[Recording]] = {}
    diverted = set()
    taken: dict[int, LabelledTrack] = {}  # By the id of the track, which may be listed twice.
    for item in _matches_last(listed):
        if (file := item.path.resolve()) not in recordings:
            recordings[file] = []
            for recording in _read(item, corpus.warnings):
                if divert and divert(recording, by_file[file]):
                    diverted.add(file)
                else:
                    recordings[file].append(recording)
        left = recordings[file]
        for entry in _label(item, left, corpus.warnings) if left or file not in diverted else ():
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


def _matches_last(listed: Sequence[LabelledFile]) -> list[LabelledFile]:
    """Each server's in the order of play. Other files keep theirs."""
    matches = in_sequences([item.path for item in listed if named_like_match(item.path.name)])
    place = {file: number for number, file in enumerate(chain.from_iterable(matches))}
    return sorted(listed, key=lambda item: place.get(item.path, -1))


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
