"""Every detector that runs, in the order in which their evidence is shown."""

from collections.abc import Iterable

from q2sentry.detectors import aim, client, hits, movement, sight, speed
from q2sentry.detectors.protocol import Detector, DetectorConfig

DETECTORS: tuple[type[Detector], ...] = (
    movement.MovementDetector,
    movement.SecondOpinionDetector,
    movement.LoopDetector,
    client.ClientDetector,
    aim.AimDetector,
    speed.SpeedDetector,
    sight.SightDetector,
    hits.HitDetector,
)


def build_detectors(
    config: DetectorConfig, kinds: Iterable[type[Detector]] | None = None
) -> list[Detector]:
    """All of them, or just those and the ones that they build on."""
    built: dict[type[Detector], Detector] = {}

    def build(kind: type[Detector]) -> Detector:
        if kind not in built:
            base = [build(kind.builds_on)] if kind.builds_on else []
            built[kind] = kind(config, *base)
        return built[kind]

    for kind in DETECTORS if kinds is None else kinds:
        build(kind)
    return list(built.values())
