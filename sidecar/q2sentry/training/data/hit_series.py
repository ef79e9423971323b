"""People's hits, in order, as recorded or changed, and how high each suspicion rises over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.readings import Readings, read
from q2sentry.detectors.aim.scoring import follow_traits, is_new, score
from q2sentry.detectors.aim.shooter import RECENT_HITS, Shooter
from q2sentry.detectors.aim.signs import SIGNS
from q2sentry.detectors.aim.spans import is_cut_short
from q2sentry.events import ATTACK, DISTURBED, TICKS_PER_SECOND, Hit, HitKind, State, Track
from q2sentry.geometry import Floats
from q2sentry.training.simulate.aiming import Aiming, Change

_LEAST_COMMANDS = 4


@dataclass(frozen=True)
class HitSeries:
    """One person in one recording. It holds only the hits that the detector would read."""

    person: str
    hits: Sequence[Hit]
    instant_hits: int  # Also those that were not kept.
    hours: float
    track: Track | None = None  # Where it has every command, and the enemies' places.

    @classmethod
    def of(cls, person: str, track: Track) -> "HitSeries":
        shooter, hits = Shooter(), [each.hit for each in track.hits]
        return cls(
            person,
            [hit for hit in hits if is_new(shooter, hit)],
            sum(hit.kind is HitKind.INSTANT for hit in hits),
            int((track.samples["state"] == State.PLAYING).sum()) / TICKS_PER_SECOND / 3600,
            None if track.aim is None else track,
        )

    @cached_property
    def readings(self) -> Readings:
        return read(self.hits)

    @cached_property
    def shows_trigger(self) -> bool:
        return any((hit.commands["flags"] & ATTACK).any() for hit in self.hits)

    @cached_property
    def aimings(self) -> list[Aiming | None]:
        """None for a hit that cannot be changed without losing what the detector must know."""
        return [
            Aiming.of(hit)
            if len(hit.commands) >= _LEAST_COMMANDS
            and not is_cut_short(hit)
            and not (hit.commands["flags"] & DISTURBED).any()
            else None
            for hit in self.hits
        ]

    def changed(
        self, change: Change, random: Generator, kinds: Iterable[int] = HitKind
    ) -> "HitSeries":
        hits = [
            change(aiming, random).as_hit() if aiming and hit.kind in kinds else hit
            for hit, aiming in zip(self.hits, self.aimings, strict=True)
        ]
        return replace(self, hits=hits)

    def leads(self, expectation: Floats) -> Floats:
        leads = follow_traits([Shooter()] * len(self.hits), self.readings, expectation)
        return np.asarray(leads[~np.isnan(leads[:, 0])])

    def peaks(self, model: AimModel) -> tuple[dict[str, float], dict[str, float]]:
        """By sign, the highest level, and the largest share of telling hits among recent ones."""
        levels, shares = dict.fromkeys(SIGNS, 0.0), dict.fromkeys(SIGNS, 0.0)
        shooters = [Shooter()] * len(self.hits)
        for _, name, suspicion in score(model, shooters, self.hits, self.readings):
            if name not in SIGNS:
                continue
            levels[name] = max(levels[name], suspicion.level)
            shares[name] = max(shares[name], suspicion.recent.bit_count() / RECENT_HITS)
        return levels, shares
