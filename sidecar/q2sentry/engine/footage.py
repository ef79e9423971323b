"""Everybody's recent play, in 6 kB each, so that a finding can be shown as a replay.

Nobody knows which moment a detector will point to minutes later. So three things are kept: the
latest play whole, older play at a pose a second, and the instants around each of the latest hits.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Play, SeatedHit
from q2sentry.engine.finding import Connection
from q2sentry.engine.observer import Observer
from q2sentry.engine.replay import KIND, MOST_ACTORS, YAW, Actor, Fire, Poses, Take, X, Y, poses_of
from q2sentry.engine.roster import Arrival, Player
from q2sentry.events import TICKS_PER_SECOND, Rows, Ticks

WHOLE_TICKS = 30 * TICKS_PER_SECOND
SPARSE_SECONDS = 420
HITS_KEPT = 30
_BURST_TICKS = TICKS_PER_SECOND  # Further hits on one victim within this time are left out.
_AROUND_A_HIT = np.arange(-4, 2)
_MOST_WEAPONS = 255

# A cell is x, y, and 16 bits: 9 of yaw, 2 of kind and 5 that count the laps of its ring. The laps
# tell a fresh cell from one that a lost sample failed to replace.
Cells = NDArray[np.int16]
_KIND_SHIFT, _LAP_SHIFT, _LAPS = 9, 11, 32
_WHOLE_CELL = np.dtype("V6")  # numpy moves these several times as fast as rows of three.
_HIT = np.dtype(
    [
        ("tick", "i8"),
        ("victim", "u4"),
        ("distance", "u2"),
        ("weapon", "u1"),
        ("own_cells", "i2", (len(_AROUND_A_HIT), 3)),
        ("victims_cell", "i2", 3),
    ]
)


class _Ring:
    """A cell for each row and step of time."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.length = cells, cells.shape[1]
        self._flat = self.cells.reshape(-1).view(_WHOLE_CELL)

    def write(self, rows: Rows, steps: Ticks, poses: Poses) -> None:
        laps = steps // self.length
        cells = np.empty((len(rows), 3), np.int16)
        cells[:, 0], cells[:, 1] = poses[:, X], poses[:, Y]
        stamps = (laps & (_LAPS - 1)).astype(np.int16) << _LAP_SHIFT
        cells[:, 2] = poses[:, YAW] | poses[:, KIND] << _KIND_SHIFT | stamps
        self._flat.put((rows - laps) * self.length + steps, cells.view(_WHOLE_CELL))

    def read(self, rows: Rows, steps: Ticks) -> Cells:
        """Blank where that step was not written, or is gone."""
        laps, at = np.divmod(steps, self.length)
        cells = self.cells[rows, at]
        fresh = (cells[..., 2] >> _LAP_SHIFT) % _LAPS == laps % _LAPS
        return np.asarray(cells * fresh[..., None])


class Footage(Observer):
    def __init__(self, most_players: int, players: Mapping[Connection, Player]) -> None:
        # Zeroed pages cost nothing until a player has their row.
        self._whole = _Ring(np.zeros((most_players, WHOLE_TICKS, 3), np.int16))
        self._sparse = _Ring(np.zeros((most_players, SPARSE_SECONDS, 3), np.int16))
        self._hits = np.zeros((most_players, HITS_KEPT), _HIT)
        self._last_tick = np.zeros(most_players, np.int64)
        self._players = players
        self._by_game: dict[int, dict[int, Player]] = {}  # By row. With those who have left.
        self._game_of: dict[int, int] = {}
        self._last_hit: dict[int, tuple[int, int, int]] = {}  # Its tick, victim and number.
        self._weapons = {"": 0}

    def entered(self, player: Player, arrival: Arrival) -> None:
        row, game = player.row, player.connection[0]
        briefly_silent = player.server.tick - self._last_tick[row] < WHOLE_TICKS
        if arrival is Arrival.HEARD_AGAIN and row in self._game_of and briefly_silent:
            return
        self.forgotten(player)
        self._whole.cells[row] = self._sparse.cells[row] = self._last_tick[row] = 0
        self._game_of[row] = game
        self._by_game.setdefault(game, {})[row] = player

    def forgotten(self, player: Player) -> None:
        self._last_hit.pop(player.row, None)
        if (game := self._game_of.pop(player.row, None)) is not None:
            del self._by_game[game][player.row]
            if not self._by_game[game]:
                del self._by_game[game]

    def played(self, play: Play) -> None:
        rows, ticks, poses = play.rows, play.ticks, poses_of(play.samples)
        self._last_tick[rows] = ticks
        self._whole.write(rows, ticks, poses)
        seconds = ticks // TICKS_PER_SECOND
        if len(due := np.flatnonzero(seconds * TICKS_PER_SECOND == ticks)):
            self._sparse.write(rows[due], seconds[due], poses[due])
        if play.hits:
            self._keep(play.hits)

    def take(self, suspect: Player) -> Callable[[], Take] | None:
        """Copies what is kept now, and leaves the slower unpacking to whoever calls the result."""
        if suspect.row not in self._game_of:
            return None
        cast = self._cast(suspect)
        rows = np.array([player.row for player in cast])
        return partial(
            _unpack,
            names={player.connection[1]: player.name for player in cast},
            last_ticks=self._last_tick[rows].tolist(),
            whole=_Ring(self._whole.cells[rows]),
            sparse=_Ring(self._sparse.cells[rows]),
            hits=[self._hits_of(player).copy() for player in cast],
            weapons=list(self._weapons),
            level_from=suspect.server.level_tick,
        )

    def _hits_of(self, player: Player) -> NDArray[np.void]:
        return self._hits[player.row, : self._last_hit.get(player.row, (0, 0, 0))[2]]

    def _cast(self, suspect: Player) -> list[Player]:
        """On a crowded server: the suspect, their victims, and then whoever was nearest."""
        everybody = self._by_game[self._game_of[suspect.row]]
        rows, victims = np.array([*everybody]), set(self._hits_of(suspect)["victim"].tolist())
        places = self._whole.cells[rows, self._last_tick[rows] % WHOLE_TICKS, :2].astype(float)
        away = np.hypot(*(places - places[rows == suspect.row]).T)
        distance = dict(zip(everybody.values(), away.tolist(), strict=True))
        return sorted(
            distance,
            key=lambda p: (
                p is not suspect,
                p.connection[1] not in victims,
                not p.connected,
                distance[p],
            ),
        )[:MOST_ACTORS]

    def _keep(self, hits: Sequence[SeatedHit]) -> None:
        kept = []
        for row, _, hit in hits:
            tick, victim, number = self._last_hit.get(row, (0, -1, 0))
            if victim == hit.victim and hit.tick - tick < _BURST_TICKS:
                continue
            self._last_hit[row] = (hit.tick, hit.victim, number + 1)
            if hit.weapon not in self._weapons and len(self._weapons) < _MOST_WEAPONS:
                self._weapons[hit.weapon] = len(self._weapons)
            target = self._players.get((self._game_of[row], hit.victim))
            facts = (
                hit.tick,
                hit.victim,
                min(hit.distance, 65535),
                self._weapons.get(hit.weapon, 0),
            )
            kept.append((row, number % HITS_KEPT, target.row if target else -1, *facts))
        if not kept:
            return
        rows, places, targets, *columns = np.array(kept, np.int64).T
        new = np.empty(len(kept), _HIT)
        new["tick"], new["victim"], new["distance"], new["weapon"] = columns
        new["own_cells"] = self._whole.read(rows[:, None], columns[0][:, None] + _AROUND_A_HIT)
        new["victims_cell"] = self._whole.read(targets, columns[0]) * (targets >= 0)[:, None]
        self._hits[rows, places] = new


def _unpack(
    *,
    names: Mapping[int, str],
    last_ticks: Sequence[int],
    whole: _Ring,
    sparse: _Ring,
    hits: Sequence[NDArray[np.void]],
    weapons: Sequence[str],
    level_from: int,
) -> Take:
    index = {connection: number for number, connection in enumerate(names)}
    every_hit = np.concatenate(hits)
    actors, fire = [], []
    for number, (connection, name) in enumerate(names.items()):
        last, own, row = last_ticks[number], hits[number], np.array([number])
        suffered = every_hit[every_hit["victim"] == connection]
        seconds = last // TICKS_PER_SECOND + np.arange(1 - SPARSE_SECONDS, 1)
        latest = last + np.arange(1 - WHOLE_TICKS, 1)
        around = (own["tick"][:, None] + _AROUND_A_HIT).ravel()
        ticks = [seconds * TICKS_PER_SECOND, latest, around, suffered["tick"]]
        parts = [sparse.read(row, seconds), whole.read(row, latest)]
        parts += [own["own_cells"].reshape(-1, 3), suffered["victims_cell"]]
        actors.append(_actor(name, np.concatenate(ticks), np.concatenate(parts)))
        facts: list[Any] = own[["tick", "victim", "distance", "weapon"]].tolist()
        fire += [
            Fire(tick, number, weapons[weapon], True, index.get(victim), distance)
            for tick, victim, distance, weapon in facts
        ]
    whole_from = last_ticks[0] + 1 - WHOLE_TICKS
    return Take(actors, fire, whole_from=whole_from, level_from=level_from)


def _actor(name: str, ticks: Ticks, cells: Cells) -> Actor:
    marks = cells[:, 2]
    poses = np.column_stack([cells[:, :2], marks % (1 << _KIND_SHIFT), (marks >> _KIND_SHIFT) % 4])
    present = poses[:, KIND] != 0
    ticks, first = np.unique(ticks[present], return_index=True)
    return Actor(name, ticks, poses[present][first])
