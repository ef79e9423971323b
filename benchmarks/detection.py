"""From signed datagrams to verdicts, on the plain baseline's terms: in a loop, with no socket."""

import time

import fleet
from q2sentry.detectors.hits import HitTally, Rater
from q2sentry.detectors.movement import MovementJudge
from q2sentry.engine.pipeline import Pipeline
from q2sentry.sources.feed.receiver import Receiver
from q2sentry.store.models import load_model

_KEY = bytes(32)


class Detection:
    def __init__(self, servers: int) -> None:
        self._games = [fleet.Server(number, _KEY) for number in range(servers)]
        self._players = servers * fleet.SEATS
        self._replies: list[tuple[bytes, tuple[str, int]]] = []
        receiver = Receiver(_KEY, lambda *reply: self._replies.append(reply), servers)
        judge, tally = MovementJudge(load_model()), HitTally(Rater())
        self._pipeline = Pipeline(receiver, judge, tally, servers, self._players)
        for _ in range(2):
            self._pipeline.feed(self._arrivals(fleet.Server.greeting), now=0)
            for datagram, (_, number) in self._replies:
                self._games[number].sender.hear(datagram)
        assert len(list(fleet.fill_windows(self._pipeline))) == self._players

    def players_per_cpu_second(self, seconds: int = 10) -> float:
        before, spent_s = self._pipeline.samples_used, 0.0
        for _ in range(10 * seconds):
            arrivals = self._arrivals(fleet.Server.datagrams)
            self._replies.clear()
            started = time.process_time()
            self._pipeline.feed(arrivals, now=0)
            spent_s += time.process_time() - started
        assert self._pipeline.samples_used - before == 10 * seconds * self._players
        return self._players * seconds / spent_s

    def _arrivals(self, make) -> list[tuple[bytes, tuple[str, int]]]:
        return [
            (datagram, ("127.0.0.1", number))
            for number, game in enumerate(self._games)
            for datagram in make(game)
        ]
