"""Keeps live play as track files, and its hits as JSON lines, within a size cap."""

import asyncio
import hashlib
import json
import logging
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from q2sentry.base.clock import Clock
from q2sentry.detectors.protocol import Play
from q2sentry.engine import Arrival, Observer, Player
from q2sentry.events import ReportedHit, Rows, Samples, State, Ticks
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.track_writer import TIMED_TRACK_HEADER, track_rows
from q2sentry.store.capped_folder import CappedFolder

log = logging.getLogger(__name__)

_TRACK, _HITS = ".csv.gz", ".hits.jsonl.gz"
_OWN_FILE = re.compile(r"\d{8}-\d{6}_[\w-]*_[0-9a-f]{10}(\.csv|\.hits\.jsonl)\.gz")
# When the disk cannot keep up, the recording gets a gap and memory stays flat.
_MAX_BUFFERED_SAMPLES = 2_000_000
_MAX_BUFFERED_HITS = 50_000


@dataclass
class _Buffer:
    stems: dict[int, Path] = field(default_factory=dict)
    batches: list[tuple[Rows, Ticks, Samples]] = field(default_factory=list)
    hits: dict[Path, list[dict[str, object]]] = field(default_factory=dict)
    samples: int = 0
    hit_count: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


class Recorder(Observer):
    """A take is one connection's recording. Rows are reused, so samples are filed by take."""

    def __init__(
        self, folder: Path, max_bytes: int, max_players: int, key: bytes, clock: Clock
    ) -> None:
        self.problem: str | None = None
        self.dropped: Counter[str] = Counter()  # Of "samples" and "hits".
        self._folder = folder
        self._files = CappedFolder(folder, max_bytes, _OWN_FILE)
        self._key = key
        self._clock = clock
        self._take_of_row = np.zeros(max_players, np.intp)
        self._last_take = 0
        self._takes: dict[int, tuple[Path, Player]] = {}
        self._buffer = _Buffer()
        self._writing = asyncio.Lock()

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._last_take += 1
        self._take_of_row[player.row] = self._last_take
        self._takes[self._last_take] = self._stem(player), player

    def left(self, player: Player) -> None:
        take = int(self._take_of_row[player.row])
        self._buffer.stems[take], _ = self._takes.pop(take)

    def played(self, play: Play) -> None:
        buffer = self._buffer
        if buffer.samples + len(play.rows) <= _MAX_BUFFERED_SAMPLES:
            buffer.batches.append((self._take_of_row[play.rows], play.ticks, play.samples))
            buffer.samples += len(play.rows)
        else:
            buffer.dropped["samples"] += len(play.rows)
        room = _MAX_BUFFERED_HITS - buffer.hit_count
        buffer.dropped["hits"] += len(play.hits[room:])
        for row, after_tick, hit in play.hits[:room]:
            stem, player = self._takes[int(self._take_of_row[row])]
            who = {"server": player.server.name, "name": player.name, "load": player.connection[0]}
            buffer.hits.setdefault(stem, []).append(hit_record(ReportedHit(after_tick, hit)) | who)
            buffer.hit_count += 1

    async def flush(self) -> None:
        async with self._writing:
            buffer, self._buffer = self._buffer, _Buffer()
            buffer.stems |= {take: stem for take, (stem, _) in self._takes.items()}
            problem = None
            if buffer.dropped.total():
                problem = "the recorder cannot keep up, so recordings have gaps"
            try:
                await asyncio.to_thread(self._write, buffer)
            except OSError as error:
                problem = f"cannot record to {self._folder}: {error.strerror}"
            self.dropped += buffer.dropped + Counter(samples=buffer.samples, hits=buffer.hit_count)
            if problem and problem != self.problem:
                log.error("%s. Detection goes on.", problem)
            self.problem = problem

    def _stem(self, player: Player) -> Path:
        """One folder per address or bot game, as `train` groups them, naming no address."""
        if player.server_bot:
            kind, who = "server-bots", str(player.connection[0])
        else:
            kind, who = "players", player.address or player.id
        group = hashlib.blake2s(who.encode(), key=self._key, person=b"recorder").hexdigest()[:12]
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(self._clock.wall()))
        name = re.sub(r"[^A-Za-z0-9]+", "-", player.name).strip("-")[:24]
        # Unique even for a player who reconnects within the second, with ticks starting anew.
        take = f"{self._last_take}v{player.visits}"
        return self._folder / kind / group / f"{stamp}_{name}-{take}_{player.id}"

    def _write(self, buffer: _Buffer) -> None:
        """Takes what it has written off `buffer.samples` and `buffer.hit_count`."""
        if buffer.samples:
            takes, ticks, samples = map(np.concatenate, zip(*buffer.batches, strict=True))
            order = np.argsort(takes, kind="stable")
            for part in np.split(order, np.flatnonzero(np.diff(takes[order])) + 1):
                file = Path(f"{buffer.stems[takes[part[0]]]}{_TRACK}")
                # Somebody who only ever watches leaves no file.
                if file.exists() or (samples["state"][part] == State.PLAYING).any():
                    rows = track_rows(ticks[part], samples[part], timed=True)
                    self._files.append(file, rows, TIMED_TRACK_HEADER)
                buffer.samples -= len(part)
        for stem, lines in buffer.hits.items():
            text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
            self._files.append(Path(f"{stem}{_HITS}"), text, header="")
            buffer.hit_count -= len(lines)
