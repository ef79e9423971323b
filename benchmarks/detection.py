"""From signed datagrams to verdicts, on the plain baseline's terms: in a loop, with no socket."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import fleet
import windows
from q2sentry.detectors.movement import MovementDetector
from q2sentry.detectors.protocol import DetectorConfig
from q2sentry.detectors.registry import build_detectors
from q2sentry.engine import Engine
from q2sentry.service.feed import Feed
from q2sentry.sources.feed.receiver import Receiver
from q2sentry.store.models import model_loader

_KEY = bytes(32)


class Detection:
    def __init__(self, servers: int, *, papers_alone: bool, weapons: int = 0) -> None:
        """The paper's pipeline is the window, the Isomap and the SVM, as the baselines have it."""
        self._games = [fleet.Server(number, _KEY, weapons) for number in range(servers)]
        self._players = servers * fleet.SEATS
        self._replies: list[tuple[bytes, tuple[str, int]]] = []
        receiver = Receiver(_KEY, lambda *reply: self._replies.append(reply), servers)
        kinds = [MovementDetector] if papers_alone else None
        detectors = build_detectors(DetectorConfig(model_loader()), kinds)
        self._engine = Engine(detectors, servers, self._players)
        if papers_alone:
            judge = self._engine.detector(MovementDetector).judge
            judge.swap_model(replace(judge.model, opinion=None, short_margin=None))
            judge._follow_own_play = lambda *_: None  # The search for loops.
        self._feed = Feed(receiver, self._engine)
        for _ in range(2):
            self._feed.digest(self._arrivals(fleet.Server.greeting), now=0)
            for datagram, (_, number) in self._replies:
                self._games[number].sender.hear(datagram)
        with tempfile.TemporaryDirectory() as folder:
            fleet.save_windows(Path(folder), servers)
            assert len(list(windows.fill(self._engine, Path(folder)))) == self._players

    def players_per_cpu_second(self, seconds: int = 10) -> float:
        before, spent_s = self._engine.used["samples"], 0.0
        for _ in range(seconds):
            arrivals = [each for _ in range(10) for each in self._arrivals(fleet.Server.datagrams)]
            self._replies.clear()
            started = time.process_time()
            self._feed.digest(arrivals, now=0)
            spent_s += time.process_time() - started
        assert self._engine.used["samples"] - before == 10 * seconds * self._players
        return self._players * seconds / spent_s

    def _arrivals(self, make) -> list[tuple[bytes, tuple[str, int]]]:
        return [
            (datagram, ("127.0.0.1", number))
            for number, game in enumerate(self._games)
            for datagram in make(game)
        ]
