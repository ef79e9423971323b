"""Replays as release 0.2 stored them: from above, with no height, pitch or map."""

from typing import Any

from q2sentry.evidence.actors import STANDING_TOP
from q2sentry.evidence.clips import FORMAT
from q2sentry.evidence.gaze import BEHIND, TICK_MS


def with_current_clip(details: dict[str, Any]) -> dict[str, Any]:
    """An exhibit's details. An old replay gets no gaze, so the pages play it from above."""
    old = details.get("footage")
    if not old or "format" in old:
        return details
    clip = {
        "format": FORMAT,
        "moments": [m | {"ms": m["tick"] * TICK_MS, "enemy": None} for m in old["moments"]],
        "chief": next((moment["tick"] for moment in old["moments"] if moment["kept"]), None),
        "levels": [{"first_tick": old["level_from"], "map_name": "", "checksum": None}],
        "actors": [actor | {"steps": _standing(actor["steps"])} for actor in old["actors"]],
        "gaze": [[]] * (BEHIND + 1),
        "fire": [[*each, None] for each in old["fire"]],
        **{name: [[]] * 3 for name in ("aim", "spread", "ordinary_spread")},
        **{name: old[name] for name in ("scenes", "floor", "floor_cell")},
    }
    return details | {"footage": clip}


def _standing(steps: list[list[int]]) -> list[list[int]]:
    """Adds the columns of z, the top of the box and the team."""
    zeros = [0] * len(steps[0])
    return [*steps, zeros, [STANDING_TOP, *zeros][:-1], zeros]
