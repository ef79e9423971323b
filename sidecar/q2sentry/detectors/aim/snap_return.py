"""A snap and exact return, as ZBot does it.

ZBot sits between the client and the server, and rewrites the angles of only those commands that
fire. The next one carries the player's own angles again. A hand cannot find its way back so
exactly; a half-turn bind, pressed twice, can.
"""

from q2sentry.detectors.aim.clue import Clue
from q2sentry.detectors.aim.shot import Shot

LIMIT = 4.0
DETAIL = "the aim jumped to the target and straight back to where it had been, around {count} hits"

MIN_JUMP_DEG = 2.7
_EXACT_SHARE = 0.05  # Of the jump. It leaves room for the hand that moves on underneath.
_STEADY_SHARE = 0.25  # Of the jump: the most that any command in between may turn.
_COMMANDS_AROUND = 5


def examine(shot: Shot) -> Clue | None:
    jumps = [at for at, turn in enumerate(shot.turn) if turn >= MIN_JUMP_DEG]
    out = max((at for at in jumps if at <= shot.fired), default=None)
    back = min((at for at in jumps if at > shot.fired), default=None)
    if out is None or back is None or shot.is_half_turn(out):
        return None
    size, gap = shot.turn[out], shot.apart(out - 1, back)
    if (
        gap > _EXACT_SHARE * size
        or max(shot.turn[out + 1 : back], default=0) > _STEADY_SHARE * size
        or not _otherwise_at_rest(shot, out, back)
        or shot.on_target[out - 1]
        or shot.error[out] > shot.error[out - 1] / 2
    ):
        return Clue(out, -0.5)
    return Clue(
        out,
        1.0,
        f"turned {size:.1f}° to fire, and {shot.elapsed_ms(out, back)} ms later was back within "
        f"{gap:.2f}° of the old aim",
    )


def _otherwise_at_rest(shot: Shot, out: int, back: int) -> bool:
    """At very high sensitivity a trembling mouse returns exactly too, but it goes all ways."""
    before = range(max(out - _COMMANDS_AROUND, 0), out)
    after = range(back, min(back + _COMMANDS_AROUND, len(shot.turn)))
    return all(
        shot.apart(out - 1 if at < out else back, at) <= 2 * _STEADY_SHARE * shot.turn[out]
        or (shot.attacking[at] and shot.on_target[at])  # Another snap in the same burst.
        for at in (*before, *after)
    )
