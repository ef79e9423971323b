"""The signs of a program that are added up, and the check that each belongs to."""

from typing import NamedTuple


class Sign(NamedTuple):
    check: str
    what: str  # What happened in a hit that shows it.
    meaning: str
    example: str  # A template over a hit's readings.
    # The rules have a limit of their own, and their points fade. The others' limits are learnt.
    limit: float | None = None
    unit: str = "hits"


_JUMP = "turned {turn_deg:.1f}° in {turn_ms:.0f} ms, and fired {miss_deg:.1f}° from the middle"
_SNAP = (
    "A hand speeds up, slows down and seldom lands on the middle. An aimbot breaks into the "
    "player's own movement, and is there at once."
)
_SILENT = (
    "This is silent aim, as ZBot has it: only the commands that fire are aimed, and the player's "
    "own screen never moves."
)

SIGNS = {
    "snap": Sign(
        "snap", "the aim jumped from rest onto the target, faster than a hand can", _SNAP, _JUMP, 5
    ),
    "snap_return": Sign(
        "snap_return",
        "the aim jumped to the target and straight back to where it had been",
        _SILENT,
        _JUMP,
        4,
    ),
    "sudden": Sign("snap", "the aim jerked onto the target just before the shot", _SNAP, _JUMP),
    "silent": Sign(
        "snap_return", "the aim jerked onto the target for the shot alone", _SILENT, _JUMP
    ),
    "lock": Sign(
        "lock",
        "the crosshair was drawn to the target and stuck to it",
        "A person answers a dodge about a fifth of a second late, and overshoots. An aim assist "
        "pulls the crosshair along at once.",
        "followed the target, and fired {miss_deg:.1f}° from the middle",
    ),
    "trigger": Sign(
        "trigger",
        "the gun fired the instant that the crosshair met the target",
        "A person who times a click is often early or late. A triggerbot never is.",
        "fired {delay_ms:.0f} ms after the crosshair met the target",
    ),
    "outlier": Sign(
        "outlier",
        "the aim was outside everything that the known people do on such shots",
        "It need not match any known cheat. The comparisons show where it differs most.",
        _JUMP,
        10,
    ),
}
LEARNT = tuple(name for name, sign in SIGNS.items() if sign.limit is None)

# A model's file holds nothing on these.
OTHER_SIGNS = {
    # The network learnt from instant hits, so these have a total of their own, with `lock`'s limit.
    "projectile_lock": SIGNS["lock"],
    "grid": Sign(
        "grid",
        "something beside the mouse turned the view while an enemy was near",
        "A mouse turns the view in whole steps. This player's does too, but near enemies a smooth "
        "amount is added to them, as an aim assist does. Zoom, acceleration, filters and gamepads "
        "leave other patterns.",
        "",
        12,
        "moments",
    ),
    "delay": Sign(
        "delay",
        "the gun fired the same time after the crosshair met an enemy",
        "A person's delay scatters by tens of milliseconds. A triggerbot that waits keeps its own. "
        "Shots that missed count too.",
        "",
        12,
        "presses",
    ),
}
ALL_SIGNS = SIGNS | OTHER_SIGNS
