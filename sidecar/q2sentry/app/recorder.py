"""Keeps live play as track files, and its hits as JSON lines, within a size cap."""

import asyncio
import hashlib
import json
import logging
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from q2sentry.clock import Clock
from q2sentry.engine.pipeline import Observer
from q2sentry.engine.roster import Entry, Player
from q2sentry.events import Hit, ReportedHit, Rows, Samples, State, Ticks
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.track_writer import TRACK_HEADER, track_rows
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
    hits: list[tuple[Path, dict[str, object]]] = field(default_factory=list)
    samples: int = 0


class Recorder(Observer):
    """A take is one connection's recording. Rows are reused, so samples are filed by take."""

    def __init__(
        self, folder: Path, max_bytes: int, max_players: int, key: bytes, clock: Clock
    ) -> None:
        self.problem: str | None = None
        self._folder = folder
        self._files = CappedFolder(folder, max_bytes, _OWN_FILE)
        self._key = key
        self._clock = clock
        self._take_of_row = np.zeros(max_players, np.intp)
        self._takes = 0
        self._stems: dict[int, Path] = {}
        self._buffer = _Buffer()
        self._writing = asyncio.Lock()

    def entered(self, player: Player, entry: Entry) -> None:
        self._takes += 1
        self._take_of_row[player.row] = self._takes
        self._stems[self._takes] = self._stem(player)

    def left(self, player: Player) -> None:
        take = int(self._take_of_row[player.row])
        self._buffer.stems[take] = self._stems.pop(take)

    def sampled(self, rows: Rows, ticks: Ticks, samples: Samples) -> None:
        self._buffer.samples += len(rows)
        if self._buffer.samples <= _MAX_BUFFERED_SAMPLES:
            self._buffer.batches.append((self._take_of_row[rows], ticks, samples))

    def hit(self, player: Player, hit: Hit) -> None:
        if len(self._buffer.hits) < _MAX_BUFFERED_HITS:
            who = {"server": player.server.name, "name": player.name, "load": player.connection[0]}
            stem = self._stems[int(self._take_of_row[player.row])]
            self._buffer.hits.append((stem, hit_record(ReportedHit(hit.tick, hit)) | who))

    async def flush(self) -> None:
        async with self._writing:
            buffer, self._buffer = self._buffer, _Buffer()
            buffer.stems |= self._stems
            problem = None
            if buffer.samples > _MAX_BUFFERED_SAMPLES:
                problem = "the recorder cannot keep up, so recordings have gaps"
            try:
                await asyncio.to_thread(self._write, buffer)
            except OSError as error:
                problem = f"cannot record to {self._folder}: {error.strerror}"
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
        return self._folder / kind / group / f"{stamp}_{name}-{self._takes}_{player.id}"

    def _write(self, buffer: _Buffer) -> None:
        if buffer.batches:
            takes, ticks, samples = map(np.concatenate, zip(*buffer.batches, strict=True))
            order = np.argsort(takes, kind="stable")
            for part in np.split(order, np.flatnonzero(np.diff(takes[order])) + 1):
                file = Path(f"{buffer.stems[takes[part[0]]]}{_TRACK}")
                # Somebody who only ever watches leaves no file.
                if file.exists() or (samples["state"][part] == State.PLAYING).any():
                    self._files.append(file, track_rows(ticks[part], samples[part]), TRACK_HEADER)
        lines = defaultdict(list)
        for stem, hit in buffer.hits:
            lines[stem].append(json.dumps(hit, separators=(",", ":")) + "\n")
        for stem, text in lines.items():
            self._files.append(Path(f"{stem}{_HITS}"), "".join(text), header="")
