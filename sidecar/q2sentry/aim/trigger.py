"""Firing the instant that the crosshair meets a target, again and again.

No person reacts that fast, but one who sees the meeting coming can time a click to it. Such
clicks scatter by tens of milliseconds: the late ones hit late, and the early ones are presses with
nobody under the crosshair. Both count for the player, twice as much as an instant shot against.
"""

from q2sentry.aim.finding import Clue
from q2sentry.aim.shot import SLOW_COMMAND_MS, Shot, start_of_run
from q2sentry.aim.snap import MIN_JUMP_DEG

LIMIT = 10.0
INSTANT_MS = 25
DETAIL = f"fired within {INSTANT_MS} ms of the crosshair meeting the target, for {{count}} hits"

_BY_HAND = -2.0
_MAX_STRAYS = 3


def examine(shot: Shot) -> Clue | None:
    # A click can be over before the gun goes off.
    held = max((at for at in range(shot.fired + 1) if shot.attacking[at]), default=0)
    press = start_of_run(shot.attacking, held)
    if press == 0:  # The trigger was held all along.
        return None
    strays = _BY_HAND * min(shot.stray_presses, _MAX_STRAYS)
    if not shot.on_target[press]:
        return Clue(press, min(strays, _BY_HAND))
    contact = start_of_run(shot.on_target, press)
    delay_ms = shot.elapsed_ms(contact, press)
    if contact == 0 or delay_ms > INSTANT_MS:
        return Clue(press, strays + _BY_HAND)
    if shot.turn[contact] >= MIN_JUMP_DEG:  # A bind that turns and fires, or a snap.
        return None
    weight = 0.5 if shot.msec[contact] > SLOW_COMMAND_MS else 1.0
    return Clue(press, strays + weight, f"fired {delay_ms} ms after the crosshair met the target")
