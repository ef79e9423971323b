"""Keys that set the view. They turn it in one command, as an aimbot does, and are honest.

A bind knows nothing of the victim. It sets the pitch alone (`centerview`, `lookspring`, a rocket
jump), or turns by a round angle. A shot near such a turn says nothing about the hand.
"""

import numpy as np

from q2sentry.detectors.aim.spans import Spans, earlier, later
from q2sentry.geometry import Mask

_LEAST_PITCH_DEG = 2.5
_YAW_SHARE = 0.25  # Of the change in pitch: what the hand may add sideways in the same command.
# A turn by `cl_yawspeed` varies with the frame time, so half a turn is only roughly that.
_HALF_TURN_DEG = 160
_ROUND_DEG, _ROUND_WITHIN_DEG = 45, 2
_FAST_DEG = 10


def uses_bind(spans: Spans) -> Mask:
    turn = spans.turn * spans.stepped
    # What stands out from both neighbours, so that a flick's own steps do not.
    around = np.where(abs(earlier(turn)) < abs(later(turn)), earlier(turn), later(turn))
    sudden = turn - around
    pitched = (abs(turn.imag) >= _LEAST_PITCH_DEG) & (abs(around.imag) <= abs(turn.imag) / 4)
    pitched &= abs(sudden.real) <= _YAW_SHARE * abs(sudden.imag)

    yaw = abs(turn.real)
    fast = (yaw >= _FAST_DEG) & (spans.columns <= spans.shot)
    turned = abs((turn.real * fast).sum(axis=1))
    rounded = np.maximum(np.rint(turned / _ROUND_DEG), 1) * _ROUND_DEG
    return np.asarray(
        (pitched | (yaw >= _HALF_TURN_DEG)).any(axis=1)
        | (abs(turned - rounded) <= _ROUND_WITHIN_DEG)
    )
