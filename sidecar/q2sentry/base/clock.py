"""Time, replaceable in tests. Durations never use the wall clock, which can jump."""

import time

_JUMP_S = 30.0


class Clock:
    def __init__(self) -> None:
        self._first_offset = self._last_offset = self.wall() - self.now()

    def now(self) -> float:
        return time.monotonic()

    def wall(self) -> float:
        return time.time()

    def wall_of(self, moment: float) -> float:
        """The time to store for a past `now`."""
        return self.wall() - (self.now() - moment)

    def moment_of(self, wall: float) -> float:
        """What `now` was at a stored time. One that lies ahead counts as just now."""
        return self.now() - max(0, self.wall() - wall)

    def cautious_wall(self) -> float:
        """The wall clock less any jump forward since start-up, for deciding what to erase."""
        return min(self.wall(), self.now() + self._first_offset)

    def jump(self) -> float | None:
        """How far the wall clock has jumped since the last call, if it has."""
        offset = self.wall() - self.now()
        jumped, self._last_offset = offset - self._last_offset, offset
        return jumped if abs(jumped) > _JUMP_S else None
