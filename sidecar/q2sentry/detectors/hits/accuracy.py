"""How often a player's shots hit, beside everybody else's in that game. Only demos show shots."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from q2sentry.detectors.protocol import Seat
from q2sentry.detectors.state import Objects
from q2sentry.events import Hit, Shot


class Accuracy(NamedTuple):
    """A gun's bullets in one frame are one round, since they make at most one hit."""

    weapon: str
    rounds: int
    hits: int | None
    others_rounds: int
    others_hits: int

    @property
    def own(self) -> str:
        if self.hits is None:
            return f"{self.rounds} fired; a demo does not show which hit"
        return _share(self.hits, self.rounds)

    @property
    def others(self) -> str:
        known = self.hits is not None and self.others_rounds
        return _share(self.others_hits, self.others_rounds) if known else ""

    @property
    def sentence(self) -> str:
        beside = f"; the others {self.others}" if self.others else ""
        return f"Accuracy with the {self.weapon.replace('_', ' ')}: {self.own}{beside}."


@dataclass(slots=True)
class _Use:
    bullets: int = 0
    rounds: int = 0
    hits: int = 0
    traced: bool = True


_ByWeapon = dict[str, _Use]


@dataclass(slots=True)
class _Shooter:
    everybody: _ByWeapon
    own: _ByWeapon = field(default_factory=lambda: defaultdict(_Use))


class ShotCounts(Objects[_Shooter]):
    def __init__(self) -> None:
        super().__init__(_Shooter, lasts="visit", saved=False)
        self._game: int | None = None  # Recordings are played one after another.
        self._everybody: _ByWeapon = {}

    def count_shot(self, row: int, seat: Seat, shot: Shot) -> None:
        if seat.connection[0] != self._game:
            self._game, self._everybody = seat.connection[0], defaultdict(_Use)
        shooter = self.get(row) or self.setdefault(row, _Shooter(self._everybody))
        for use in (shooter.own[shot.weapon], shooter.everybody[shot.weapon]):
            use.bullets += shot.count
            use.rounds += 1
            use.traced = shot.traced

    def count_hit(self, row: int, hit: Hit) -> None:
        if shooter := self.get(row):
            shooter.own[hit.weapon].hits += 1
            shooter.everybody[hit.weapon].hits += 1

    def weapons(self, row: int) -> dict[str, dict[str, int | None]]:
        """For the player record."""
        own = self[row].own if row in self else {}
        return {
            weapon: {"shots": use.bullets, "hits": use.hits if use.traced else None}
            for weapon, use in own.items()
            if use.rounds
        }

    def accuracy(self, row: int) -> list[Accuracy]:
        """The most used weapon first."""
        if (shooter := self.get(row)) is None:
            return []
        return [
            Accuracy(
                weapon,
                use.rounds,
                use.hits if use.traced else None,
                shooter.everybody[weapon].rounds - use.rounds,
                shooter.everybody[weapon].hits - use.hits,
            )
            for weapon, use in sorted(shooter.own.items(), key=lambda each: -each[1].rounds)
            if use.rounds
        ]


def _share(hits: int, rounds: int) -> str:
    # A slug or a rocket can hit two players.
    return f"{min(1, hits / rounds):.0%} ({hits} of {rounds})"
