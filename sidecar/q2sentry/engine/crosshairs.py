"""Where each enemy was from the crosshair at each input command, from the tables alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Play
from q2sentry.detectors.rows import runs
from q2sentry.engine.poses import Poses
from q2sentry.engine.roster import Player
from q2sentry.engine.screens import screen_times
from q2sentry.events import AIM, PLACED, Inputs, Rows, Ticks
from q2sentry.evidence.gaze import shown_at, true_views
from q2sentry.geometry import Angles, Floats, Mask, Sightlines, directions, nearness, on_a_map

_COMMANDS_AT_ONCE = 8192  # More fall out of the processor's cache.
_NEAR_DEG = 25  # Further off, it does not matter just where the enemy was drawn.


class Looks(NamedTuple):
    """Each has an entry for each command."""

    eyes: Floats
    views: Angles
    shown: Floats  # The tick of the newer place in which the others were drawn.
    known: Mask


class Crosshairs:
    def __init__(self, poses: Poses) -> None:
        self._poses = poses

    def looks(self, rows: Rows, ticks: Ticks, commands: Inputs) -> Looks:
        own, known = self._poses.at(rows, ticks - 1)
        eyes = np.array([commands["x"], commands["y"], commands["z"] + own["eye_height"]]).T
        known &= (commands["flags"] & PLACED > 0) & on_a_map(eyes)
        eyes[~known] = 0
        return Looks(eyes, true_views(commands), shown_at(ticks, commands, own["ping_ms"]), known)

    def at_anybody(
        self, rows: Rows, ticks: Ticks, commands: Inputs, players: Mapping[int, Player]
    ) -> Mask:
        """Friends and the dying count too. So does a command of which too little is known."""
        looks, (places, others) = self.looks(rows, ticks, commands), self._pairs(rows, players)
        aimed = ~looks.known
        for back in (0, 1):
            bodies = self._poses.bodies(others, looks.shown[places] - back)
            under = Sightlines(looks.eyes[places], *bodies.box).under(looks.views[places])
            aimed[places[under & bodies.present]] = True
        return aimed

    def aim(self, play: Play, players: Mapping[int, Player]) -> NDArray[np.void]:
        """An `AIM` for each command of a play whose poses were added last."""
        aim, rows, ticks = np.empty(len(play.commands), AIM), play.command_rows, play.command_ticks
        if not len(aim):
            return aim
        keys = rows * (np.ptp(ticks) + 1) + ticks
        order = np.argsort(keys, kind="stable")
        starts, sizes = runs(keys[order])
        for first, count in zip(*runs(starts // _COMMANDS_AT_ONCE), strict=True):
            own_sizes = sizes[first : first + count]
            at = order[starts[first] :][: own_sizes.sum()]
            aim.put(at, self._aim(rows[at], ticks[at], play.commands.take(at), own_sizes, players))
        return aim

    def _aim(
        self, rows: Rows, ticks: Ticks, commands: Inputs, sizes: Rows, players: Mapping[int, Player]
    ) -> NDArray[np.void]:
        """The commands come in runs of these sizes, each one player's in one tick."""
        # To try every enemy at every command would cost more than all the detectors do.
        last = np.cumsum(sizes) - 1
        lasts = rows[last], ticks[last], commands.take(last)
        enemies = self._nearest(*lasts, players).repeat(sizes)
        looks = self.looks(rows, ticks, commands)
        bodies = self._poses.bodies(enemies, looks.shown)
        seen = bodies.connection * (looks.known & bodies.alive & (enemies >= 0))
        aim = Sightlines(looks.eyes, *bodies.box).aim(looks.views, seen)
        moments = screen_times(self._poses, *lasts, sizes, commands["msec"])
        self._follow_screen(aim, looks, enemies, *moments)
        return aim

    def _follow_screen(
        self, aim: NDArray[np.void], looks: Looks, enemies: Rows, drawn: Floats, received: Floats
    ) -> None:
        """Fills in the columns that go by the client's clock, where the enemy is near."""
        near = aim["on_target"] | (aim["yaw_error"] ** 2 + aim["pitch_error"] ** 2 < _NEAR_DEG**2)

        def sighted(moments: Floats) -> tuple[Rows, Angles, Mask]:
            at = np.flatnonzero(near & (moments != looks.shown))
            bodies = self._poses.bodies(enemies[at], moments[at])
            line = Sightlines(looks.eyes.take(at, axis=0), *bodies.box)
            error, alive = line.error(looks.views[at]), bodies.alive
            return at[alive], error[alive], line.within(error)[alive]

        at, error, on = sighted(drawn)
        aim["drawn_yaw_error"][at], aim["drawn_pitch_error"][at] = error.real, error.imag
        aim["on_drawn"][at] = on
        at, _, on = sighted(received)
        aim["on_received"][at] = on

    def _nearest(
        self, rows: Rows, ticks: Ticks, commands: Inputs, players: Mapping[int, Player]
    ) -> Rows:
        """The row of the living enemy nearest to each crosshair, or -1."""
        looks, (places, others) = self.looks(rows, ticks, commands), self._pairs(rows, players)
        bodies = self._poses.bodies(others, looks.shown[places])
        team = self._poses.at(rows, ticks - 1)[0]["team"][places]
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
