"""Notices a server that feeds us, but whose players we do not really see."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from q2sentry.detectors.movement import MovementDetector, features
from q2sentry.detectors.protocol import Play
from q2sentry.engine import Arrival, Engine, Observer, Player, Server
from q2sentry.events import KILLED, TICKS_PER_SECOND, State

ADVICE = {
    "nobody_in_play": "has players who send commands, but nobody has been in play; unless all are "
    "spectating, the plugin misreads this mod's players: upgrade it with `q2sentry plugin install`",
    "sample_rate": "sends samples at a rate that disagrees with its players' speed; the likely "
    "cause is an sv_fps above 10: upgrade the plugin with `q2sentry plugin install`",
    "no_hits": "has kills but no hits, so nobody's aim is examined; the likely cause is a 32-bit "
    "server, or a mod with damage effects of its own",
}

_ENOUGH_TICKS = 120 * TICKS_PER_SECOND  # Of all players together.
_ENOUGH_KILLS = 10
_TICK_MS = 1000 / TICKS_PER_SECOND
_CLOCK_RATES = (0.7, 1.4)
# Running is 30 units a tick. Quake 2 people in the corpus reach 26 in at least 37% of their moving
# steps. Sampled twice as often, nine in ten of them stay under 7%.
_MOVING_STEP, _RUNNING_STEP, _LEAST_RUNNING_SHARE = 4, 26, 0.12


@dataclass(slots=True)
class _Game:
    id: int
    seen_in_play: bool = False
    kills: int = 0  # These two since the last hit.
    deaths: int = 0
    causes: tuple[str, ...] = ()


class Blindness(Observer):
    def __init__(self, engine: Engine, max_players: int) -> None:
        self._engine = engine
        self._games: WeakKeyDictionary[Server, _Game] = WeakKeyDictionary()
        # By row, for the present connection.
        self._commanding_ticks = np.zeros(max_players, np.int64)
        self._claimed_ms = np.zeros(max_players, np.int64)
        self._last_dead_tick = np.zeros(max_players, np.int64)
        self._watching_at = np.zeros(max_players, np.float32)
        self._roams = np.zeros(max_players, np.bool_)

    def causes(self, server: Server) -> tuple[str, ...]:
        """Keys of `ADVICE`, as of the last `look`."""
        return self._game(server).causes

    def entered(self, player: Player, arrival: Arrival) -> None:
        row = player.row
        self._commanding_ticks[row] = self._claimed_ms[row] = self._last_dead_tick[row] = 0
        self._watching_at[row], self._roams[row] = np.nan, False

    def played(self, play: Play) -> None:
        rows, samples, players = play.rows, play.samples, self._engine.roster.by_row
        np.add.at(self._commanding_ticks, rows, (samples["commands"] > 0).astype(np.int64))
        np.add.at(self._claimed_ms, rows, samples["claimed_ms"].astype(np.int64))
        if len(out := np.flatnonzero(samples["state"] != State.PLAYING)):
            rows, ticks, samples = rows[out], play.ticks[out], samples[out]
            self._roams[rows[np.abs(samples["x"] - self._watching_at[rows]) > 0]] = True
            self._watching_at[rows] = samples["x"]
            dead = samples["state"] == State.DEAD
            lying, first = np.unique(rows[dead], return_index=True)
            died = lying[ticks[dead][first] > self._last_dead_tick[lying] + 1]
            self._last_dead_tick[rows[dead]] = ticks[dead]
            for row in died.tolist():
                self._game(players[row].server).deaths += 1
        for row in play.rows[play.samples["flags"] & KILLED > 0].tolist():
            self._game(players[row].server).kills += 1
        for server in {players[hit.row].server for hit in play.hits}:
            game = self._game(server)
            game.kills = game.deaths = 0

    def look(self, server: Server, *, marks_kills: bool) -> None:
        """An older plugin cannot tell a kill from a fall or a suicide, so every death counts."""
        game, players = self._game(server), server.players()
        game.seen_in_play = game.seen_in_play or any(
            self._engine.live_s(player) > player.live_s_on_arrival for player in players
        )
        rows = [player.row for player in players]
        kills = game.kills if marks_kills else game.deaths * (len(rows) > 1)
        holds = {
            "nobody_in_play": not game.seen_in_play and self._is_busy(rows),
            "sample_rate": self._clocks_disagree(rows) or self._all_crawl(rows),
            "no_hits": kills >= _ENOUGH_KILLS,
        }
        game.causes = tuple(cause for cause in ADVICE if holds[cause] and not server.replay)

    def _game(self, server: Server) -> _Game:
        game = self._games.get(server)
        if game is None or game.id != server.game:
            game = self._games[server] = _Game(server.game)
        return game

    def _is_busy(self, rows: list[int]) -> bool:
        """One spectator who stands still is a chat relay, and many servers have one."""
        ticks = self._commanding_ticks[rows]
        lively = np.count_nonzero(ticks) > 1 or self._roams[rows].any()
        return bool(lively and ticks.sum() >= _ENOUGH_TICKS)

    def _clocks_disagree(self, rows: list[int]) -> bool:
        ticks = self._commanding_ticks[rows]
        if ticks.sum() < _ENOUGH_TICKS:
            return False
        rates = self._claimed_ms[rows][ticks > 0] / ticks[ticks > 0] / _TICK_MS
        # A single fast clock is a cheat, which the speed detector reports.
        fast = len(rates) > 1 and rates.min() > _CLOCK_RATES[1]
        return bool(fast or np.median(rates) < _CLOCK_RATES[0])

    def _all_crawl(self, rows: list[int]) -> bool:
        counts = self._engine.detector(MovementDetector).judge.counts(rows)
        steps = counts[:, features.SPANS["step_size"]].sum(axis=0)
        moving = steps[_MOVING_STEP:].sum()
        running = steps[_RUNNING_STEP:].sum()
        return bool(moving >= _ENOUGH_TICKS and running < _LEAST_RUNNING_SHARE * moving)
