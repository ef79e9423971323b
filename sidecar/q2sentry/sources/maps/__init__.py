"""Finds a demo's map, and says with it what each crosshair is doing. See docs/detectors.md."""

from q2sentry.sources.maps.demos import with_sight
from q2sentry.sources.maps.folder import MapFolder

__all__ = ["MapFolder", "with_sight"]
