"""What the replay's template needs worked out."""

import contextlib
import hashlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from q2sentry.evidence.clips import Clip, unpacked
from q2sentry.evidence.gaze import MS, TICK_MS
from q2sentry.evidence.spread import A_PERSONS_SHOTS, CENTRE, FEWEST_TO_COMPARE, REACH

__all__ = ["CENTRE", "FEWEST_TO_COMPARE", "REACH"]  # The template draws by them.

_meshes_written: ContextVar[set[str]] = ContextVar("meshes_written")


class Spread(NamedTuple):
    whose: str
    shots: list[tuple[int, int]]
    source: str = ""

    @property
    def centred(self) -> int:
        return sum(x * x + y * y <= CENTRE * CENTRE for x, y in self.shots)


@contextlib.contextmanager
def one_document() -> Iterator[None]:
    """Within it, each map is written only once."""
    token = _meshes_written.set(set())
    try:
        yield
    finally:
        _meshes_written.reset(token)


def for_the_script(clip: Clip) -> tuple[Clip, dict[str, str]]:
    """The clip with a key in place of each mesh, and the meshes that the document still lacks."""
    written, levels, meshes = _meshes_written.get(), [], {}
    for level in map(dict, clip["levels"]):
        if mesh := level.pop("mesh", None):
            key = level["mesh_key"] = hashlib.sha256(mesh.encode()).hexdigest()[:16]
            if key not in written:
                written.add(key)
                meshes[key] = mesh
        levels.append(level)
    return clip | {"levels": levels}, meshes


def missing_maps(clip: Clip) -> list[str]:
    """The names of those that a scene plays on."""
    levels, scenes = clip["levels"], clip["scenes"]
    shown = [
        level for level in levels if level is levels[0] or level["first_tick"] <= scenes[-1][1]
    ]
    return sorted({level["map_name"] for level in shown if "mesh" not in level})


def has_commands(clip: Clip) -> bool:
    return bool(np.any(np.array(clip["gaze"][MS]) % TICK_MS))


def spreads(clip: Clip) -> tuple[Spread, Spread]:
    """The player's own, and an ordinary one."""
    own, ordinary = (
        [(x, y) for _, x, y in unpacked(clip[name]).tolist()]
        for name in ("spread", "ordinary_spread")
    )
    source = "the middle one of the others in this game"
    if len(ordinary) < FEWEST_TO_COMPARE:
        ordinary, source = list(A_PERSONS_SHOTS), "a person in a recorded match"
    return Spread("This player", own), Spread("An ordinary one", ordinary, source)
