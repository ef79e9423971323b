"""Drives the engine with recordings, for `scan`, `train` and `evaluate`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Detector, Play
from q2sentry.engine import Arrival, Engine, Observer, Player
from q2sentry.events import TICKS_PER_SECOND, Goodbye, Heartbeat, ReportedHit, Track
from q2sentry.sources.recordings.playback import play


class _RecordedEngine(Engine):
    """A fight's other players have no tracks, so its own track says where they were."""

    tracks: Sequence[Track] = ()  # By slot.

    def _gathered(self) -> Play:
        play = super()._gathered()
        if all(track.aim is None for track in self.tracks):
            return play
        return replace(play, find_aim=partial(self._aim, play))

    def _aim(self, play: Play) -> NDArray[np.void]:
        aim = play.find_aim()
        for row in np.unique(play.command_rows).tolist():
            if (recorded := self.tracks[self.roster.by_row[row].slot].aim) is not None:
                own = np.flatnonzero(play.command_rows == row)
                aim.put(own, recorded.take(play.commands["number"][own]))
        return aim


class Playthrough(Observer):
    """One server's worth of recorded games, one after another."""

    def __init__(
        self, detectors: Sequence[Detector], most_players: int, *, contain_faults: bool = False
    ) -> None:
        self.engine = _RecordedEngine(
            detectors, 1, max(most_players, 1), contain_faults=contain_faults
        )
        self.engine.observers.append(self)
        self._games = 0
        self._by_slot: dict[int, Player] = {}

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._by_slot[player.slot] = player

    def play(self, tracks: Sequence[Track]) -> list[Player]:
        """Plays the tracks to their end, side by side as one game. Returns a player for each.

        While track i plays, its player is in slot i.
        """
        if not tracks:
            return []
        self._games += 1
        self.engine.tracks = tracks
        game, first = self._games, tracks[0]
        # A connection that spans levels, or a restart of the sidecar, is one connection here too.
        if first.match:
            game = first.match.game
        elif len(tracks) == 1 and first.visit:
            game = -first.visit.number
        level = first.map_name.encode("ascii", "replace")
        beat = Heartbeat(0, 0, 3, TICKS_PER_SECOND, 0, True, True, b"recording", level)
        self.engine.take(game, "", [beat], now=0)
        hits_fitted = self.engine.used["hits"]
        for _, events in play(tracks, as_visitors=game != self._games):
            self.engine.take(game, "", events, now=0)
            if self.engine.used["hits"] > hits_fitted:
                hits_fitted = self.engine.used["hits"]
                for rater in self.engine.detectors.raters:
                    rater.fit_now()
        self.engine.take(game, "", [Goodbye()], now=0)
        return [self._by_slot[slot] for slot in range(len(tracks))]


def standing_alone(level: Sequence[Track]) -> list[Track]:
    """The tracks of one level, each fit to be judged without the others.

    A hit in a match file has no commands of its own, and the engine needs the victim's track to
    give it them.
    """
    if not (level and level[0].match):
        return list(level)
    hits: dict[int, list[ReportedHit]] = defaultdict(list)

    class Collector(Observer):
        def played(self, play: Play) -> None:
            for _, after_tick, hit in play.hits:
                hits[hit.attacker].append(ReportedHit(after_tick, hit))

    game = Playthrough([], len(level))
    game.engine.observers.append(Collector())
    game.play(level)
    return [replace(track, hits=hits[track.connection]) for track in level]
