"""Drives the engine with recordings, for `scan`, `train` and `evaluate`."""

from collections.abc import Sequence
from dataclasses import replace

from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.protocol import Detector
from q2sentry.engine import Arrival, Engine, Observer, Player
from q2sentry.events import TICKS_PER_SECOND, Goodbye, Heartbeat, Track
from q2sentry.sources.recordings.playback import play

# With one address and name, the engine takes a visitor's recordings for that visitor's again.
_VISITORS_ADDRESS = b"192.0.2.1"


class Playthrough(Observer):
    """One server's worth of recorded games, one after another."""

    def __init__(self, detectors: Sequence[Detector], most_players: int) -> None:
        self.engine = Engine(detectors, max_servers=1, max_players=max(most_players, 1))
        self.engine.observers.append(self)
        self._raters = [each.rater for each in detectors if isinstance(each, HitDetector)]
        self._games = 0
        self._by_slot: dict[int, Player] = {}

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._by_slot[player.slot] = player

    def play(self, tracks: Sequence[Track]) -> list[Player]:
        """Plays the tracks to their end, side by side as one game. Returns a player for each."""
        if not tracks:
            return []
        self._games += 1
        game, address = self._games, b""
        if len(tracks) == 1 and (visit := tracks[0].visit):
            # A connection that a restart of the sidecar split in two is one game here too.
            game, address = -visit.number, _VISITORS_ADDRESS
            tracks = [replace(tracks[0], name=visit.visitor)]
        level = tracks[0].map_name.encode("ascii", "replace")
        beat = Heartbeat(0, 0, 3, TICKS_PER_SECOND, 0, True, True, b"recording", level)
        self.engine.take(game, "", [beat], now=0)
        hits_fitted = self.engine.used["hits"]
        for _, events in play(tracks, address):
            self.engine.take(game, "", events, now=0)
            if self.engine.used["hits"] > hits_fitted:
                hits_fitted = self.engine.used["hits"]
                for rater in self._raters:
                    rater.fit_now()
        self.engine.take(game, "", [Goodbye()], now=0)
        return [self._by_slot[slot] for slot in range(len(tracks))]
