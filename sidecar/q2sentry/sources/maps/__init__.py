"""Finds a demo's map, and says with it what each crosshair is doing. See docs/detectors.md."""

from q2sentry.sources.maps.search import MapSearch, installed_games

__all__ = ["MapSearch", "installed_games"]
