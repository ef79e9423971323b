"""Every detector that runs, in the order in which their evidence is shown."""

from collections.abc import Iterable
from dataclasses import replace

from q2sentry.detectors import aim, hits, movement, sight, speed
from q2sentry.detectors.protocol import Detector, Supplies

DETECTORS: tuple[type[Detector], ...] = (
    movement.MovementDetector,
    movement.SecondOpinionDetector,
    movement.LoopDetector,
    aim.AimDetector,
    speed.SpeedDetector,
    sight.SightDetector,
    hits.HitDetector,
)


def build_detectors(
    supplies: Supplies, kinds: Iterable[type[Detector]] | None = None
) -> list[Detector]:
    """All of them, or just those."""
    supplies = replace(supplies)  # Nothing is shared with an earlier set.
    return [kind(supplies) for kind in (DETECTORS if kinds is None else kinds)]
