"""How the demo's simulated cheats aim, on a stand-in for a server and on a real one."""

import numpy as np

from q2sentry.demo.room import walls
from q2sentry.geometry import Angles, Floats, Mask, Sightlines, wrapped

COMMANDS_A_TICK = 5
FIRING_COMMAND = 2
ANY_KEY = 128  # The button that a real client sends along with any other.
FIRST_SHOT_TICK, TICKS_BETWEEN_SHOTS = 300, 30
EYE, CENTRE = np.array([0, 0, 22]), np.array([0, 0, 4])  # From a player's origin.


def aimbots_target(tick: int, origin: Floats, enemies: Floats) -> tuple[int, complex] | None:
    """When a shot is due: the nearest enemy in sight, and the view that hits them."""
    if tick < FIRST_SHOT_TICK or tick % TICKS_BETWEEN_SHOTS:
        return None
    lines = Sightlines(origin + EYE, enemies + CENTRE)
    if (hidden := _hidden(origin, enemies)).all():
        return None
    enemy = int(np.where(hidden, np.inf, lines.distance).argmin())
    return enemy, complex(lines.bearing[enemy])


class Wallhacker:
    """Lies in wait. An unsteady hand follows one enemy after another, mostly through a wall."""

    def __init__(self) -> None:
        self._chance = np.random.default_rng(4)
        self._view = self._tremor = 0j
        self._enemy = self._ticks = 0
        self._before: Floats | None = None

    def tick(self, origin: Floats, enemies: Floats) -> tuple[Angles, bool]:
        """The view at each command, and whether to fire."""
        hidden, self._ticks = _hidden(origin, enemies), self._ticks + 1
        if self._ticks % 60 == 0:
            distances = np.linalg.norm(enemies - origin, axis=1)
            self._enemy = int((distances * np.where(hidden, 1, 3)).argmin())
        now = enemies[self._enemy]
        step = 0 * now if self._before is None else now - self._before[self._enemy]
        self._before = enemies
        ahead = np.arange(1, COMMANDS_A_TICK + 1)[:, None] / COMMANDS_A_TICK
        views = Sightlines(origin + EYE, now + CENTRE + ahead * step).bearing
        for command, bearing in enumerate(views):
            self._tremor = 0.95 * self._tremor + complex(*self._chance.normal(size=2) * (0.6, 0.45))
            self._view += 0.25 * complex(wrapped(np.asarray(bearing + self._tremor - self._view)))
            views[command] = self._view
        return views, not hidden[self._enemy] and self._ticks % 8 == 0


def _hidden(origin: Floats, enemies: Floats) -> Mask:
    eyes = np.broadcast_to(origin + EYE, enemies.shape).astype(np.float64)
    return walls().block(eyes, (enemies + CENTRE).astype(np.float64))
