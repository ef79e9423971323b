"""Notices a server that feeds us, but whose players we do not really see."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Play
from q2sentry.engine import Arrival, Engine, Observer, Player, Server
from q2sentry.events import KILLED, TELEPORTED, TICKS_PER_SECOND, Heartbeat, State

ADVICE = {
    "nobody_in_play": "has players who send commands, but nobody has been in play; unless all are "
    "spectating, the plugin misreads this mod's players: docs/install.md lists the mods that work",
    "sample_rate": "does not send ten samples for each second of its players' time; the plugin "
    "mistakes this engine's frame rate, so set sv_fps to 10 and timescale to 1",
    "no_hits": "has kills but no hits, so nobody's aim is examined; the likely cause is a 32-bit "
    "server, or a mod with damage effects of its own",
}

_ENOUGH_TICKS = 120 * TICKS_PER_SECOND  # Of all players together.
_ENOUGH_KILLS = 10
_TICK_MS = 1000 / TICKS_PER_SECOND
_SLOW_CLOCK, _FAST_CLOCK = 0.7, 1.4
_MOST_FRAMES_PER_TICK = 10  # No engine's frame rate is higher. Faster still is `timescale`.
# Running is 30 units a tick, and at twice the rate hardly a step is that long.
_MOVING_STEP, _RUNNING_STEP, _LEAST_RUNNING_SHARE = 4, 26, 0.12

# What is counted for a row's present connection.
_TALLY = np.dtype(
    [
        ("ticks", np.int64),
        ("commanding_ticks", np.int64),
        ("claimed_ms", np.int64),
        ("moving_steps", np.int64),  # These two without commands, as a mod's own bots move.
        ("running_steps", np.int64),
        ("watching_at", np.float32),
        ("roams", np.bool_),
    ]
)


@dataclass(slots=True)
class _Game:
    id: int
    seen_in_play: bool = False
    kills: int = 0  # Since the last hit.
    beat: Heartbeat | None = None  # As of the last look.
    pace: float = 1.0  # Ticks for each tenth of a real second, between the last two looks.
    causes: tuple[str, ...] = ()

    def time(self, beat: Heartbeat | None) -> None:
        if beat and self.beat and (elapsed_ms := beat.monotonic_ms - self.beat.monotonic_ms) > 0:
            self.pace = (beat.tick - self.beat.tick) * _TICK_MS / elapsed_ms
        self.beat = beat


class Blindness(Observer):
    def __init__(self, engine: Engine, max_players: int) -> None:
        self._engine = engine
        self._games: WeakKeyDictionary[Server, _Game] = WeakKeyDictionary()
        self._tallies = np.zeros(max_players, _TALLY)

    def causes(self, server: Server) -> tuple[str, ...]:
        """Keys of `ADVICE`, as of the last `look`."""
        return self._game(server).causes

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._tallies[player.row] = 0
        self._tallies["watching_at"][player.row] = np.nan

    def played(self, play: Play) -> None:
        rows, samples, players = play.rows, play.samples, self._engine.roster.by_row
        tallies, commanding = self._tallies, samples["commands"] > 0
        np.add.at(tallies["ticks"], rows, 1)
        np.add.at(tallies["commanding_ticks"], rows[commanding], 1)
        np.add.at(tallies["claimed_ms"], rows, samples["claimed_ms"].astype(np.int64))
        playing = samples["state"] == State.PLAYING
        if not playing.all():
            out, x = rows[~playing], samples["x"][~playing]
            tallies["roams"][out[np.abs(x - tallies["watching_at"][out]) > 0]] = True
            tallies["watching_at"][out] = x
        if len(clockless := np.flatnonzero(playing & ~commanding)):
            self._count_steps(play, clockless[np.argsort(rows[clockless], kind="stable")])
        for row in rows[samples["flags"] & KILLED > 0].tolist():
            self._game(players[row].server).kills += 1
        for server in {players[hit.row].server for hit in play.hits}:
            self._game(server).kills = 0

    def look(self, server: Server) -> None:
        game, players = self._game(server), server.players()
        game.time(server.heartbeat)
        game.seen_in_play = game.seen_in_play or any(
            self._engine.live_s(player) > player.live_s_on_arrival for player in players
        )
        tallies = self._tallies[[player.row for player in players]]
        holds = {
            "nobody_in_play": not game.seen_in_play and _is_busy(tallies),
            "sample_rate": _clocks_disagree(tallies) or _steps_are_cut_up(tallies, game.pace),
            "no_hits": game.kills >= _ENOUGH_KILLS,
        }
        game.causes = tuple(cause for cause in ADVICE if holds[cause] and not server.replay)

    def _count_steps(self, play: Play, by_row: NDArray[np.intp]) -> None:
        """Only shares matter, so the steps from one batch to the next are left out."""
        rows, samples = play.rows[by_row], play.samples[by_row]
        is_step = (np.diff(rows) == 0) & (np.diff(play.ticks[by_row]) == 1)
        is_step &= samples["flags"][1:] & TELEPORTED == 0
        lengths = np.hypot(np.diff(samples["x"]), np.diff(samples["y"]))
        for name, least in (("moving_steps", _MOVING_STEP), ("running_steps", _RUNNING_STEP)):
            np.add.at(self._tallies[name], rows[1:][is_step & (lengths >= least)], 1)

    def _game(self, server: Server) -> _Game:
        game = self._games.get(server)
        if game is None or game.id != server.game:
            game = self._games[server] = _Game(server.game)
        return game


def _is_busy(tallies: NDArray[np.void]) -> bool:
    """One spectator who stands still is a chat relay, and many servers have one."""
    ticks = tallies["commanding_ticks"]
    lively = np.count_nonzero(ticks) > 1 or tallies["roams"].any()
    return bool(lively and ticks.sum() >= _ENOUGH_TICKS)


def _clocks_disagree(tallies: NDArray[np.void]) -> bool:
    """A client's commands say how much time has passed, however slowly its player moves."""
    clients = tallies[tallies["commanding_ticks"] > 0]
    if clients["commanding_ticks"].sum() < _ENOUGH_TICKS:
        return False
    # A tick without commands may be lag, which is made up later, or a pause, which is not.
    claimed_ticks = clients["claimed_ms"] / _TICK_MS
    at_least = claimed_ticks / clients["ticks"]
    at_most = claimed_ticks / clients["commanding_ticks"]
    # A single fast clock is a cheat, which the speed detector reports.
    fast = len(clients) > 1 and at_least.min() > _FAST_CLOCK
    return bool(fast or np.median(at_most) < _SLOW_CLOCK)


def _steps_are_cut_up(tallies: NDArray[np.void], pace: float) -> bool:
    """For a mod's bots, which have no clock. It takes both signs: short steps alone are a slow
    walk, and quick ticks alone are `timescale`.
    """
    moving, running = tallies["moving_steps"].sum(), tallies["running_steps"].sum()
    short = moving >= _ENOUGH_TICKS and running < _LEAST_RUNNING_SHARE * moving
    return bool(short and _FAST_CLOCK < pace <= _MOST_FRAMES_PER_TICK)
