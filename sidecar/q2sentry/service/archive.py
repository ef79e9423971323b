"""Finds play again in the folder of match files, however old. Not for the event loop."""

import contextlib
import functools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from q2sentry.events import Match
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import MATCH_ENDING, MatchName, match_named
from q2sentry.sources.recordings.matches.blocks import Stored, split
from q2sentry.store.matches import Place

_CLOCK_SLACK_S = 120


class Stay(NamedTuple):
    """One visitor's time in one match file, to within a block."""

    file: MatchName
    match: Match
    name: str
    first_tick: int
    last_tick: int
    written_at: float  # When the file last was.


class Archive:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def stays_of(self, visitor: str, between: tuple[float, float] | None = None) -> list[Stay]:
        """The latest first. `between` spares it the files of other times than those."""
        stays = []
        for name, path in self._files():
            with contextlib.suppress(OSError):
                status = path.stat()
                since, until = between or (status.st_mtime, name.begun_at)
                if max(since - status.st_mtime, name.begun_at - until) <= _CLOCK_SLACK_S:
                    stays.append(_stays(name, path, status.st_mtime, status.st_size).get(visitor))
        return sorted(filter(None, stays), key=lambda stay: stay.file, reverse=True)

    def stay(self, visitor: str, game: int, first_tick: int) -> Stay | None:
        """In the file of that game which begins at that tick."""
        for name, path in self._files():
            if (name.game, name.first_tick) == (game, first_tick):
                with contextlib.suppress(OSError):
                    status = path.stat()
                    return _stays(name, path, status.st_mtime, status.st_size).get(visitor)
        return None

    def places(self, game: int, spans: Collection[tuple[int, int]]) -> list[Place]:
        """The blocks of each of the game's files that reaches into a span of ticks, in order."""
        files = sorted((name.first_tick, path) for name, path in self._files() if name.game == game)
        ends = [first for first, _ in files[1:]] + [1 << 32]
        return [
            Place.of(block, path, offset)
            for (start, path), end in zip(files, ends, strict=False)
            if any(start <= last and first < end for first, last in spans)
            for offset, block in _blocks(path)
        ]

    def forget(self) -> None:
        """Drops the names that it has read."""
        _stays.cache_clear()

    def _files(self) -> list[tuple[MatchName, Path]]:
        paths = self._folder.glob(f"*{MATCH_ENDING}")
        return [(name, path) for path in paths if (name := match_named(path.name))]


def _blocks(path: Path) -> Iterator[tuple[int, Stored]]:
    """Those that are whole, each with its offset."""
    offset = 0
    with contextlib.suppress(OSError, EOFError, RecordingError), path.open("rb") as stream:
        for data in split(stream):
            with contextlib.suppress(RecordingError):
                yield offset, Stored.parse(data)
            offset += len(data)


@functools.lru_cache(maxsize=512)
def _stays(name: MatchName, path: Path, written_at: float, size: int) -> dict[str, Stay]:
    """By visitor. The size is only there so that a file that has changed is read again."""
    stays: dict[str, Stay] = {}
    for _, (heading, *_) in _blocks(path):
        for member in heading.members:
            earlier = stays.get(member.visitor)
            ticks = earlier.first_tick if earlier else heading.first_tick, heading.last_tick
            stays[member.visitor] = Stay(name, heading.match, member.name, *ticks, written_at)
    return stays
