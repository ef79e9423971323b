"""The settings of the two kinds of movement model. docs/detectors.md has the method.

The paper gives its 201 bins, its neighbours and dimensions, and the flag at a margin of 0. It
leaves the rest of `PAPER` open, such as the bins' width and the length of a trace to learn from.
"""

from dataclasses import dataclass

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.model import Rules


@dataclass(frozen=True)
class Recipe:
    name: str
    histograms: tuple[str, ...]
    roots: bool
    example_blocks: tuple[int, ...]  # The lengths of the windows to learn from.
    real_per_group: int  # Real windows from a person or bot game with five minutes of play.
    varied: bool  # Whether to learn from variations too.
    stretch: float  # Weight of the linear classifier's margin, as one more axis for distances.
    prototypes: int  # At most this many points for each label.
    neighbours: int
    dimensions: int
    landmarks: int
    centres: int
    sharpness: float  # The kernel's coefficient, times the variance of the embedding.
    nu: float
    rules: Rules
    # `rules.flag_at` rises to clear every held-out person by this much. None keeps it fixed.
    clearance: float | None
    short_margin: float | None  # See `Model`.
    second_opinion: bool


DEFAULT = Recipe(
    name="default",
    histograms=tuple(features.AXES),
    roots=True,
    example_blocks=(5, 8, 12, 20, 40),
    real_per_group=12,
    varied=True,
    stretch=1.0,
    prototypes=400,
    neighbours=8,
    dimensions=6,
    landmarks=64,
    centres=100,
    sharpness=0.05,
    nu=1.0,
    rules=Rules(
        flag_at=1.25,
        confirmations=2,
        earliest_s=45.0,
        release_at=0.5,
        human_at=-0.5,
        least_s=12.0,
        half_trust_s=60.0,
        nearness=4.0,
        gate=1.3,
        farthest=2.0,
        guarded=True,
    ),
    clearance=0.5,
    short_margin=0.5,
    second_opinion=True,
)

PAPER = Recipe(
    name="paper",
    histograms=("step_size",),
    roots=False,
    example_blocks=(24,),
    real_per_group=5,
    varied=False,
    stretch=0.0,
    prototypes=2000,
    neighbours=5,
    dimensions=5,
    landmarks=128,
    centres=200,
    sharpness=4.0,
    nu=100.0,
    rules=Rules(
        flag_at=0.0,
        confirmations=1,
        earliest_s=0.0,
        release_at=0.0,
        human_at=0.0,
        least_s=100.0,
        half_trust_s=0.0,
        nearness=0.0,
        gate=0.0,
        farthest=2.0,  # No two histograms are this far apart.
        guarded=False,
    ),
    clearance=None,
    short_margin=None,
    second_opinion=False,
)

RECIPES = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}
