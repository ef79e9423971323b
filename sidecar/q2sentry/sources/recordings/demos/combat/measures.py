"""Describes a wound as the hit that the plugin would have sent. See docs/wire.md."""

from collections.abc import Set

import numpy as np

from q2sentry.events import (
    ATTACK,
    COMMAND,
    DEGREES_PER_UNIT,
    DISTURBED,
    ON_EARLIER_TARGET,
    ON_TARGET,
    TICKS_PER_SECOND,
    Commands,
    Hit,
    HitKind,
)
from q2sentry.sources.recordings.demos.combat.geometry import Sightline, towards
from q2sentry.sources.recordings.demos.combat.victims import Wound

TICKS_BEFORE, TICKS_AFTER = 8, 2
_TURN_TICKS, _CROSSING_TICKS = 3, 2


def measure(wound: Wound, tick: int, damage: int, stride: int) -> Hit:
    """`stride` is the number of frames in a tick."""
    firing, victim = wound.firing, wound.victim
    attacker, frame = firing.fighter, firing.aiming_frame
    pose = attacker.at(frame)
    on_impact = Sightline(pose.eye, wound.box)
    moved_since = wound.kind is not HitKind.INSTANT and victim.at(frame).playing
    at_shot = Sightline(pose.eye, victim.at(frame).box) if moved_since else on_impact
    x, y = on_impact.place_of(wound.point)

    end = frame - (not victim.at(frame).playing)
    start = max(each.steady_back(end, _CROSSING_TICKS * stride) for each in (attacker, victim))
    first, last = (towards(attacker.at(at).eye, victim.at(at).box.centre) for at in (start, end))
    turned_from = attacker.steady_back(frame, _TURN_TICKS * stride)
    view = firing.true_aim or pose.view
    return Hit(
        tick=tick,
        attacker=attacker.slot,
        victim=victim.slot,
        weapon=firing.weapon.name,
        kind=wound.kind,
        x=x,
        y=y,
        distance=min(at_shot.length, 1e6),
        damage=damage,
        size_deg=max(at_shot.size, 0.001),
        crossing_deg_s=first.angle_to(last) * TICKS_PER_SECOND * stride / max(1, end - start),
        turn_deg=attacker.at(turned_from).view.angle_to(view) if turned_from < frame else 0.0,
    )


def commands_around(wound: Wound, fired_in: Set[int], stride: int) -> Commands:
    """A frame's view stands for a command, which was made while the frame before was on show."""
    attacker, victim, shot = wound.firing.fighter, wound.victim, wound.firing.frame
    rows = []
    for frame in range(shot - TICKS_BEFORE * stride, shot + TICKS_AFTER * stride + 1, stride):
        pose = attacker.at(frame)
        shown, earlier = victim.at(frame - 1), victim.at(frame - 1 - stride)
        line = Sightline(pose.eye, shown.box)
        # A teleport holds the view for more than a frame.
        forced = attacker.steady_back(frame, 2 * stride) > frame - 2 * stride
        unseen = frame <= shot and shown.absent
        flags = (
            ATTACK * (not fired_in.isdisjoint(range(frame, frame - stride, -1)))
            | ON_TARGET * (shown.playing and line.is_under(pose.view))
            | DISTURBED * (forced or unseen)
            | ON_EARLIER_TARGET
            * (earlier.playing and Sightline(pose.eye, earlier.box).is_under(pose.view))
        )
        angles = (*pose.view, *pose.view.turn_to(line.view))
        rows.append((1000 // TICKS_PER_SECOND, flags, *map(_sixteen_bits, angles)))
    return np.array(rows, COMMAND)


def _sixteen_bits(degrees: float) -> int:
    return (round(degrees / DEGREES_PER_UNIT) + 0x8000) % 0x10000 - 0x8000
