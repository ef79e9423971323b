"""Where each enemy was from the crosshair at each input command, from the tables alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.rows import runs, tick_keys
from q2sentry.engine.poses import Poses
from q2sentry.engine.roster import Player
from q2sentry.engine.screens import Timed
from q2sentry.events import AIM, PLACED, Inputs, Rows, Ticks
from q2sentry.evidence.gaze import true_views
from q2sentry.geometry import Angles, Floats, Mask, Sightlines, directions, nearness, on_a_map

_COMMANDS_AT_ONCE = 8192  # More fall out of the processor's cache.
_NEAR_DEG = 25  # Further off, it does not matter just where the enemy was drawn.


class Looks(NamedTuple):
    """Each has an entry for each command."""

    eyes: Floats
    views: Angles
    known: Mask


class Crosshairs:
    def __init__(self, poses: Poses) -> None:
        self._poses = poses

    def looks(self, rows: Rows, ticks: Ticks, commands: Inputs) -> Looks:
        own, known = self._poses.at(rows, ticks - 1)
        eyes = np.array([commands["x"], commands["y"], commands["z"] + own["eye_height"]]).T
        known &= (commands["flags"] & PLACED > 0) & on_a_map(eyes)
        eyes[~known] = 0
        return Looks(eyes, true_views(commands), known)

    def at_anybody(self, sent: Timed, players: Mapping[int, Player]) -> Mask:
        """Friends and the dying count too. So does a command of which too little is known."""
        looks, (places, others) = self.looks(*sent[:3]), self._pairs(sent.rows, players)
        aimed = ~looks.known
        for back in (0, 1):
            bodies = self._poses.bodies(others, sent.received[places] - back)
            under = Sightlines(looks.eyes[places], *bodies.box).under(looks.views[places])
            aimed[places[under & bodies.present]] = True
        return aimed

    def aim(self, sent: Timed, order: Rows, players: Mapping[int, Player]) -> NDArray[np.void]:
        """An `AIM` for each command, at the place that `order` gives it."""
        aim = np.empty(len(order), AIM)
        starts, sizes = runs(tick_keys(sent.rows, sent.ticks))
        for first, count in zip(*runs(starts // _COMMANDS_AT_ONCE), strict=True):
            own_sizes = sizes[first : first + count]
            part = slice(starts[first], starts[first] + own_sizes.sum())
            aim.put(order[part], self._aim(sent.take(part), own_sizes, players))
        return aim

    def _aim(self, sent: Timed, sizes: Rows, players: Mapping[int, Player]) -> NDArray[np.void]:
        """The commands come in runs of these sizes, each one player's in one tick."""
        # To try every enemy at every command would cost more than all the detectors do.
        enemies = self._nearest(sent.take(sizes.cumsum() - 1), players).repeat(sizes)
        looks, bodies = self.looks(*sent[:3]), self._poses.bodies(enemies, sent.received)
        seen = bodies.connection * (looks.known & bodies.alive & (enemies >= 0))
        aim = Sightlines(looks.eyes, *bodies.box).aim(looks.views, seen)

        squared = aim["yaw_error"] ** 2 + aim["pitch_error"] ** 2
        near = np.flatnonzero(aim["on_target"] | (squared < _NEAR_DEG**2))
        drawn = self._poses.bodies(enemies[near], sent.drawn[near])
        line = Sightlines(looks.eyes.take(near, axis=0), *drawn.box)
        error, at = line.error(looks.views[near]), near[drawn.alive]
        aim["drawn_yaw_error"][at] = error.real[drawn.alive]
        aim["drawn_pitch_error"][at] = error.imag[drawn.alive]
        aim["on_drawn"][at] = line.within(error)[drawn.alive]
        return aim

    def _nearest(self, sent: Timed, players: Mapping[int, Player]) -> Rows:
        """The row of the living enemy nearest to each crosshair, or -1."""
        rows, looks = sent.rows, self.looks(*sent[:3])
        places, others = self._pairs(rows, players)
        bodies = self._poses.bodies(others, sent.received[places])
        team = self._poses.at(rows, sent.ticks - 1)[0]["team"][places]
        hostile = looks.known[places] & bodies.alive & ((team == 0) | (team != bodies.team))
        eyes, facing = (each.take(places, axis=0) for each in (looks.eyes, directions(looks.views)))
        ahead = nearness(eyes, bodies.box[0], facing)
        ahead, best = np.where(hostile, ahead, -2), np.full(len(rows), -2, ahead.dtype)
        np.maximum.at(best, places, ahead)
        chosen, nearest = hostile & (ahead == best[places]), np.full(len(rows), -1)
        nearest[places[chosen]] = others[chosen]
        return nearest

    def _pairs(self, rows: Rows, players: Mapping[int, Player]) -> tuple[Rows, Rows]:
        """For every entry and every other player of its game: the entry's place, and their row."""
        own_rows, which = np.unique(rows, return_inverse=True)
        games: dict[int, list[int]] = {}
        present = []
        for row in own_rows.tolist():
            server = players[row].server
            if server.serial not in games:
                games[server.serial] = [player.row for player in server.players()]
            present.append(games[server.serial])
        sizes = np.array([len(each) for each in present], np.intp)
        counts, firsts = sizes[which], (np.cumsum(sizes) - sizes)[which]
        places = np.arange(len(rows)).repeat(counts)
        nth = np.arange(len(places)) - (np.cumsum(counts) - counts)[places]
        others = np.array([row for each in present for row in each], np.intp)[firsts[places] + nth]
        return places[others != rows[places]], others[others != rows[places]]
