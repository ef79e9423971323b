"""The folder of match files: appends blocks, finds them again, and erases the oldest files."""

import contextlib
import errno
import os
import shutil
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Self

from q2sentry.base.files import replacing
from q2sentry.events import Match
from q2sentry.sources.recordings import limits
from q2sentry.sources.recordings.errors import RecordingError, UnsupportedError
from q2sentry.sources.recordings.file_names import MATCH_ENDING, match_named, name_for_match
from q2sentry.sources.recordings.matches.blocks import Block, Stored, members_in, split

_DAY_S = 86_400
# Recording leaves this much free, or a tenth of a smaller disk, for the game and the database.
_RESERVE_BYTES = 2_000_000_000
_MOST_APPEARANCES_WAITING = 100_000
_LONGEST_WAIT_S = 11  # For play to be written.
# A level that goes on and on continues in a new file, long before a reader would refuse it.
_LONGEST_FILE_S = _DAY_S / 4  # A file expires as a whole, by its last write.
_FULL = {
    "samples": limits.MAX_SAMPLES // 4,
    "commands": limits.MAX_COMMANDS // 2,
    "hits": limits.MAX_HITS // 2,
    "connections": limits.MAX_TRACKS // 2,
    "blocks": limits.MAX_BLOCKS // 4,
}


class Place(NamedTuple):
    """Where a block can be read again."""

    table: str
    first_tick: int
    last_tick: int
    size: int
    source: Path | bytes
    offset: int = 0

    @classmethod
    def of(cls, block: Stored, file: Path | None = None, offset: int = 0) -> Self:
        """Without a file, it holds the block in memory."""
        heading, data = block.heading, block.data
        ticks = heading.first_tick, heading.last_tick
        return cls(heading.table, *ticks, len(data), file or data, offset)

    def read(self) -> Block:
        if isinstance(self.source, bytes):
            return Stored.parse(self.source).decode()
        with self.source.open("rb") as stream:
            stream.seek(self.offset)
            return Stored.parse(stream.read(self.size)).decode()

    def renamed(self, ids: Collection[str], name: str) -> "Place":
        """For one that is in memory. `MatchFolder.rename` sees to the others."""
        if not isinstance(self.source, bytes):
            return self
        return Place.of(Stored.parse(self.source).renamed(ids, name))


class Appearance(NamedTuple):
    """A visitor is in a match file."""

    player_id: str
    file: str
    server: str
    map: str
    started_at: float


class Holdings(NamedTuple):
    files: int = 0
    megabytes: float = 0.0
    oldest_at: float | None = None  # When the oldest began.


@dataclass
class _OpenFile:
    path: Path
    match: Match
    size: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    connections: set[int] = field(default_factory=set)
    places: list[Place] = field(default_factory=list)
    announced: set[str] = field(default_factory=set)  # The visitors' ids.

    def add(self, block: Stored) -> None:
        heading = block.heading
        self.places.append(Place.of(block, self.path, self.size))
        self.size += len(block.data)
        self.connections.update(member.connection for member in heading.members)
        self.counts.update({heading.table: heading.rows, "hits": len(heading.hits), "blocks": 1})
        self.counts["connections"] = len(self.connections)


class MatchFolder:
    """Only files named as a sidecar names matches are counted or erased. For one thread."""

    def __init__(self, folder: Path, max_bytes: int, days: float) -> None:
        self.folder = folder
        self._max_bytes, self._days = max_bytes, days
        # Each waits here until it is in the database. Another thread may take them.
        self.appearances: deque[Appearance] = deque()
        # When each was last written, and its size. Oldest first.
        self._files: dict[Path, tuple[float, int]] = {}
        self._open: dict[int, _OpenFile] = {}  # By game.

    def holdings(self) -> Holdings:
        oldest = min(self._files, default=None)  # A name begins with the time.
        return Holdings(
            len(self._files), round(self._total() / 1e6, 1), _begun_at(oldest) if oldest else None
        )

    def tidy(self, now: float) -> None:
        """Applies the limits. It looks afresh, since the admin may have moved files."""
        found = []
        for path in self.folder.glob(f"*{MATCH_ENDING}"):
            if match_named(path.name):
                with contextlib.suppress(FileNotFoundError):
                    status = path.stat()
                    found.append((status.st_mtime, status.st_size, path))
        self._files = {path: (at, size) for at, size, path in sorted(found)}
        for path, (written_at, _) in list(self._files.items()):
            if written_at < now - self._days * _DAY_S:
                self._erase(path)
        self._make_room(0)

    def resume(self, since: float) -> list[tuple[Match, list[Place]]]:
        """After a restart, takes up the last file of each game that was written since then."""
        latest = {
            name.game: path
            for path, (written_at, _) in self._files.items()
            if written_at >= since and (name := match_named(path.name))
        }
        self._open = {game: file for game, path in latest.items() if (file := _survey(path))}
        return [(file.match, list(file.places)) for file in self._open.values()]

    def has_begun(self, match: Match) -> bool:
        return match.game in self._open and self._open[match.game].match == match

    def close(self, game: int) -> None:
        self._open.pop(game, None)

    def append(self, blocks: Sequence[Stored], now: float) -> list[Place]:
        """Writes one match's blocks whole or not at all."""
        heading, data = blocks[0].heading, b"".join(block.data for block in blocks)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room(len(data))
        disk = shutil.disk_usage(self.folder)
        if disk.free - len(data) < min(_RESERVE_BYTES, disk.total // 10):
            raise OSError(errno.ENOSPC, "the disk is nearly full; recording waits for free space")
        file = self._open.get(heading.match.game)
        if not (file and self._takes_more(file, heading.match, now)):
            # Not just `now`: two levels that are written together must sort in their order.
            begun_at = max(heading.match.started_at, now - _LONGEST_WAIT_S)
            name = name_for_match(heading.match, begun_at, heading.first_tick)
            file = _OpenFile(self.folder / name, heading.match)
        with open(file.path, "ab", 0, opener=partial(os.open, mode=0o600)) as stream:
            stream.truncate(file.size)  # Half a block, as a crash leaves, would hide all after it.
            try:
                if stream.write(data) < len(data):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            except OSError:
                stream.truncate(file.size) if file.size else file.path.unlink()
                raise
        os.utime(file.path, (now, now))
        earlier = len(file.places)
        for block in blocks:
            file.add(block)
            self._announce(file, block)
        self._open[heading.match.game] = file
        self._files.pop(file.path, None)
        self._files[file.path] = now, file.size
        return file.places[earlier:]

    def rename(self, path: Path, ids: Collection[str], name: str) -> Callable[[Place], Place]:
        """Gives those visitors that name in a file, which keeps its time and all that can be read.

        What it returns says where a block has moved.
        """
        places: dict[int, Place] = {}  # By the old offset.

        def moved(place: Place) -> Place:
            return places.get(place.offset, place) if place.source == path else place

        with contextlib.suppress(FileNotFoundError), path.open("rb") as stream:
            old = path.stat()
            with replacing(path, old.st_mode & 0o777, (old.st_uid, old.st_gid)) as draft:
                for offset, block in _sound_blocks(stream):
                    block = block.renamed(ids, name)
                    places[offset] = Place.of(block, path, draft.tell())
                    draft.write(block.data)
                size = draft.tell()
            os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
            if path in self._files:
                self._files[path] = old.st_mtime, size
            for file in self._open.values():
                if file.path == path:
                    file.size, file.places = size, list(places.values())
        return moved

    def _announce(self, file: _OpenFile, block: Stored) -> None:
        people = {each.visitor for each in block.heading.members if not each.server_bot}
        if len(self.appearances) < _MOST_APPEARANCES_WAITING:
            where = file.path.name, file.match.server, file.match.map_name, file.match.started_at
            self.appearances.extend(Appearance(each, *where) for each in people - file.announced)
            file.announced |= people

    def _takes_more(self, file: _OpenFile, match: Match, now: float) -> bool:
        full = any(file.counts[what] >= most for what, most in _FULL.items())
        # Small beside the cap, so that making room never costs much of what is kept.
        full = full or file.size > self._max_bytes // 10
        full = full or now - _begun_at(file.path) > _LONGEST_FILE_S
        whole = file.path.is_file() and file.path.stat().st_size >= file.size
        return file.match == match and whole and not full

    def _total(self) -> int:
        return sum(size for _, size in self._files.values())

    def _make_room(self, needed: int) -> None:
        if needed > self._max_bytes:
            raise OSError(0, "record.max_megabytes is too small for even ten seconds of play")
        total = self._total()
        if needed and total + needed > self._max_bytes:  # Perhaps the admin has moved some away.
            self._files = {path: each for path, each in self._files.items() if path.exists()}
            total = self._total()
        while total + needed > self._max_bytes:
            oldest = next(iter(self._files))
            total -= self._files[oldest][1]
            self._erase(oldest)

    def _erase(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        del self._files[path]


def casts_in(folder: Path) -> dict[Path, set[tuple[str, str]]]:
    """Each id and name in each match file, also in those that the admin has renamed."""
    casts = {}
    for path in sorted(folder.rglob(f"*{MATCH_ENDING}")):
        with contextlib.suppress(FileNotFoundError), path.open("rb") as stream:
            casts[path] = {(each.visitor, each.name) for each in members_in(stream)}
    return casts


def _begun_at(path: Path) -> float:
    name = match_named(path.name)
    assert name
    return name.begun_at


def _sound_blocks(stream: IO[bytes]) -> Iterator[tuple[int, Stored]]:
    """With their offsets. No reader can use the rest, which may still hold a name."""
    offset = 0
    try:
        for data in split(stream):
            with contextlib.suppress(RecordingError):
                yield offset, Stored.parse(data)
            offset += len(data)
    except EOFError:
        return
    except UnsupportedError as error:
        raise OSError(0, f"it {error}") from None


def _survey(path: Path) -> _OpenFile | None:
    """None for a damaged file, which is not taken up again, so that nothing in it is cut off."""
    file = None
    try:
        with path.open("rb") as stream, contextlib.suppress(EOFError):
            for data in split(stream):
                block = Stored.parse(data)
                file = file or _OpenFile(path, block.heading.match)
                file.add(block)
    except (OSError, RecordingError):
        return None
    return file
