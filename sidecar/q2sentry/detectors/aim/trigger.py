"""Firing the instant that the crosshair meets a target, again and again.

No person reacts that fast, but one who sees the meeting coming can time a click to it. Such
clicks scatter by tens of milliseconds: the late ones hit late, and the early ones are presses with
nobody under the crosshair. Each of those outweighs three instant shots.
"""

import math

from q2sentry.detectors.aim.clue import Clue
from q2sentry.detectors.aim.shot import SLOW_COMMAND_MS, Shot, start_of_run
from q2sentry.detectors.aim.snap import MIN_JUMP_DEG

LIMIT = 10.0
DETAIL = "fired the instant that the crosshair met the target, for {count} hits"

_INSTANT_MS = 25
# A program may wait until the crosshair is safely past the rim, within this many units of the
# middle. On a slow sweep that takes longer, though still far less than a reaction.
_CORE_UNITS = 12
_PAST_THE_RIM_MS = 60
_TWIN_MS = 50
_FLICKER_COMMANDS = 4
_BY_HAND = -3.0
_FLICKERING = -0.5
_MAX_STRAYS = 3


def examine(shot: Shot) -> Clue | None:
    # A click can be over before the gun goes off.
    held = max((at for at in range(shot.fired + 1) if shot.attacking[at]), default=0)
    press = start_of_run(shot.attacking, held)
    if press == 0:  # The trigger was held all along.
        return None
    if not shot.on_target[press]:
        return Clue(press, _BY_HAND * min(max(shot.stray_presses, 1), _MAX_STRAYS))
    strays = _BY_HAND * min(shot.stray_presses, _MAX_STRAYS)
    meeting = max(start_of_run(contact, press) for contact in shot.contacts if contact[press])
    delay_ms = shot.elapsed_ms(meeting, press)
    instant = delay_ms <= _INSTANT_MS
    if meeting == 0 or not (instant or _just_past_the_rim(shot, press, delay_ms)):
        return Clue(press, strays + _BY_HAND)
    if shot.turn[meeting] >= MIN_JUMP_DEG:  # A bind that turns and fires, or a snap.
        return None
    if _flickers(shot, meeting):
        return Clue(press, strays + _FLICKERING)
    # Each doubt widens the span that a well-timed click can fall into.
    doubt = not instant or shot.msec[meeting] > SLOW_COMMAND_MS or _has_near_twin(shot, meeting)
    return Clue(
        press,
        strays + (0.5 if doubt else 1.0),
        f"fired {delay_ms} ms after the crosshair met the target",
        habit=press - meeting,
    )


def _just_past_the_rim(shot: Shot, press: int, delay_ms: int) -> bool:
    before, at = (math.radians(shot.sideways_error(each)) for each in (press - 1, press))
    return delay_ms <= _PAST_THE_RIM_MS and before > at and before * shot.distance > _CORE_UNITS


def _has_near_twin(shot: Shot, meeting: int) -> bool:
    """Whether the crosshair met the victim's other possible place at nearly the same time."""
    return any(
        contact[at] and not contact[at - 1] and shot.elapsed_ms(*sorted((at, meeting))) <= _TWIN_MS
        for contact in shot.contacts
        for at in range(1, len(contact))
        if at != meeting
    )


def _flickers(shot: Shot, meeting: int) -> bool:
    """A crosshair that trembles on the rim meets the target all the time, whenever one fires."""
    return any(
        contact[meeting]
        and not contact[meeting - 1]
        and any(contact[:meeting][-_FLICKER_COMMANDS:])
        for contact in shot.contacts
    )
