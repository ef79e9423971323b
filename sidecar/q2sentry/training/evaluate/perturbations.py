"""The conditions under which `evaluate` streams each person again."""

import numpy as np

from q2sentry.events import Track
from q2sentry.training.simulate import oddities
from q2sentry.training.simulate import variations as vary
from q2sentry.training.simulate.mixtures import Variation
from q2sentry.training.simulate.motion import with_yaw, yaw_of
from q2sentry.training.simulate.splicing import practising


def _plain_controls(track: Track) -> Track:
    return vary.without(vary.coarse(track, 1.4), "pitch", 0)


# None of these may make a bot of a person.
PERTURBATIONS: dict[str, Variation] = {
    "5% loss": lambda track, rng: vary.lossy(track, rng, 0.05),
    "30% loss": lambda track, rng: vary.lossy(track, rng, 0.3),
    "stalls of up to 10 s": lambda track, rng: vary.stalled(track, rng, 10, 20),
    "a teleport every 10 s": lambda track, rng: vary.teleported(track, rng, 10),
    "sampled at 20 Hz": lambda track, rng: vary.framed(track, rng, 20),
    "sampled at 40 Hz": lambda track, rng: vary.framed(track, rng, 40),
    "sampled at 60 Hz": lambda track, rng: vary.framed(track, rng, 60),
    "sampled at 62.5 Hz": lambda track, rng: vary.framed(track, rng, 62.5),
    "clock 5% slow": lambda track, rng: vary.retimed(track, rng, 0.95),
    "clock 5% fast": lambda track, rng: vary.retimed(track, rng, 1.05),
    "30 ms of jitter": lambda track, rng: vary.retimed(track, rng, jitter_ms=30),
    "idle 3 minutes in 5": lambda track, rng: vary.idling(track, rng, 180, 120),
    "walking": lambda track, _: vary.slowed(track, top_speed=200),
    "crouching": lambda track, _: vary.slowed(track, top_speed=100),
    "half speed": lambda track, rng: vary.retimed(track, rng, 0.5),
    "keyboard turning, 140°/s": lambda track, _: vary.keyboard(track, 140),
    "keyboard turning, 210°/s": lambda track, _: vary.keyboard(track, 210),
    "keyboard turning, unaimed": lambda track, _: vary.keyboard_unaimed(track, 140, 2),
    "1.4° angles": lambda track, _: vary.coarse(track, 1.4),
    "1.5 units of position noise": lambda track, rng: vary.blurred(track, rng, 1.5),
    "no pitch": lambda track, _: vary.without(track, "pitch", 0),
    "keyboard, 1.4° and no pitch": lambda track, _: _plain_controls(vary.keyboard(track, 140)),
    "no view angles": lambda track, _: vary.without(track, "yaw", np.nan),
    "gamepad turning": lambda track, _: vary.turn_limited(track, 180),
    "never strafing": lambda track, _: vary.never_strafing(track),
    "keyboard, never strafing": lambda track, _: vary.never_strafing(vary.keyboard(track, 140)),
    "fast turns and half-turn bind": lambda track, rng: vary.spinning(track, rng, 1.5, 10),
    "steered on a flat floor": lambda track, _: vary.steered(track, 0.5),
    "view locked to the last step": lambda track, _: vary.view_on_course(track),
    "view locked to the next step": lambda track, _: vary.view_on_course(track, ahead=1),
    "view trailing the course": lambda track, _: vary.view_on_course(track, follow=0.4),
    "on trains half of the time": lambda track, rng: vary.riding(track, rng, 200, 0.5, 8),
    "on a fast train throughout": lambda track, rng: vary.riding(track, rng, 300, 1, 4),
    "on lifts": lambda track, rng: vary.on_lifts(track, rng, 150),
    "swimming": vary.swimming,
    "no height": lambda track, _: vary.without(track, "z", 0),
    "a view in eight directions": lambda track, _: oddities.few_directions(track, 8),
    "a view updated twice a second": lambda track, _: oddities.held_view(track, 5),
    "a mirrored view": lambda track, _: with_yaw(track, -yaw_of(track)),
    "practising one jump": lambda track, rng: practising(track, rng, 240),
}
# Bots are streamed under these too, and must still be flagged.
BOT_PERTURBATIONS = ("30% loss", "sampled at 62.5 Hz", "steered on a flat floor")
