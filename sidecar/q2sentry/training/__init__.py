"""Fits and measures the models. Start at `pipeline`."""

from typing import Any

Figures = dict[str, Any]  # Measurements, ready for JSON.
AS_RECORDED = "as recorded"  # The condition of play that no simulation has changed.
