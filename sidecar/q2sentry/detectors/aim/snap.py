"""A snap onto the target just before a hit.

A hand speeds up and slows down, so however high the sensitivity, its flick spreads over several
commands, and it often needs a correction. A program goes from rest to the target in one. Turns are
read from the angles that the client sent, so a view that the mod forces is no turn at all.
"""

from q2sentry.detectors.aim.clue import Clue
from q2sentry.detectors.aim.shot import SLOW_COMMAND_MS, Shot

LIMIT = 5.0
DETAIL = "the aim jumped from rest onto the target in one command, just before {count} hits"

MIN_JUMP_DEG = 10.0
_REST_SHARE = 0.1  # Of the jump: the most that any command around it may turn.
_LEAD_SHARE = 0.1  # Of the jump: how far ahead of a moving target it may land.
_CORRECTION_DEG = 1.0
_DEAD_CENTRE_DEG = 0.25
_BY_HAND = -1.0


def examine(shot: Shot) -> Clue | None:
    # Command 2 is the first whose turn has a known turn before it.
    candidates = range(2, shot.fired + 1)
    if not candidates or max(shot.error[1 : shot.fired]) < MIN_JUMP_DEG:
        return None
    jump = max(candidates, key=lambda at: shot.error[at - 1] - shot.error[at])
    if shot.is_half_turn(jump):
        return None
    dead_centre = shot.sideways_error(jump) <= _DEAD_CENTRE_DEG
    if not _is_snap(shot, jump) or (shot.msec[jump] > SLOW_COMMAND_MS and not dead_centre):
        return Clue(jump, _BY_HAND)
    return Clue(
        jump,
        1.0 if dead_centre else 0.5,
        f"turned {shot.turn[jump]:.0f}° in {shot.msec[jump]} ms to {shot.error[jump]:.1f}° from "
        f"the target's centre, and fired {shot.elapsed_ms(jump, shot.fired)} ms later",
    )


def _is_snap(shot: Shot, jump: int) -> bool:
    size, error = shot.turn[jump], shot.error[jump]
    around = [shot.turn[jump - 1], *shot.turn[jump + 1 : shot.fired + 1]]
    corrected = min(error - shot.error[shot.fired], shot.apart(jump, shot.fired)) > _CORRECTION_DEG
    return (
        size >= MIN_JUMP_DEG
        and max(around) <= _REST_SHARE * size
        and (shot.on_target[jump] or error <= _LEAD_SHARE * size)
        and not corrected
    )
