"""Describes wounds as the hits that a plugin would have sent. See docs/wire.md.

Each function takes all of a level's wounds, since the geometry is only quick on many at once.
"""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from q2sentry.events import ATTACK, DISTURBED, TICKS_PER_SECOND, Commands, HitKind
from q2sentry.geometry import Angles, Sightlines, aimed_commands, around_shot, wrapped
from q2sentry.sources.recordings.demos.combat.fighter import Fighter
from q2sentry.sources.recordings.demos.combat.rays import Box, View
from q2sentry.sources.recordings.demos.combat.victims import Wound
from q2sentry.sources.recordings.demos.effects import Point

_TICK_MS = 1000 // TICKS_PER_SECOND
_TURN_TICKS, _CROSSING_TICKS = 3, 2
_NEARBY = np.arange(-TICKS_PER_SECOND, TICKS_PER_SECOND + 1)
# The ticks whose views a hit carries, counted from the shot's.
SPAN: list[int] = _NEARBY[around_shot(_NEARBY * _TICK_MS, TICKS_PER_SECOND)].tolist()


def measure(wounds: Sequence[Wound], stride: int) -> list[dict[str, Any]]:
    """The fields of each one's `Hit` that are geometry. `stride` is the frames in a tick."""
    sights, crossing_frames, turns = [], [], []
    for wound in wounds:
        firing, victim = wound.firing, wound.victim
        attacker, frame = firing.fighter, firing.aiming_frame
        pose = attacker.at(frame)
        moved_since = wound.kind is not HitKind.INSTANT and victim.at(frame).playing
        end = frame - (not victim.at(frame).playing)
        start = max(each.steady_back(end, _CROSSING_TICKS * stride) for each in (attacker, victim))
        sights.append(
            [
                (pose.eye, wound.box),
                (pose.eye, victim.at(frame).box if moved_since else wound.box),
                *((attacker.at(at).eye, victim.at(at).box) for at in (start, end)),
            ]
        )
        crossing_frames.append(max(1, end - start))
        turned_from = attacker.steady_back(frame, _TURN_TICKS * stride)
        view = firing.true_aim or pose.view
        turns.append(attacker.at(turned_from).view.angle_to(view) if turned_from < frame else 0.0)

    on_impact, at_shot, first, last = map(_sightlines, zip(*sights, strict=True))
    x, y = on_impact.place_of(np.array([wound.point for wound in wounds]))
    crossed = abs(wrapped(last.bearing - first.bearing))
    columns = {
        "x": x,
        "y": y,
        "distance": at_shot.distance.clip(max=1e6),
        "size_deg": at_shot.size_deg.clip(0.001),
        "crossing_deg_s": crossed * TICKS_PER_SECOND * stride / crossing_frames,
        "turn_deg": turns,
    }
    rows = np.column_stack(list(columns.values())).tolist()
    return [dict(zip(columns, row, strict=True)) for row in rows]


def commands_around(
    wounds: Sequence[Wound], fired_in: Mapping[Fighter, Set[int]], stride: int
) -> Commands:
    """A row for each wound, and a column for each tick of `SPAN`.

    A frame's view stands for a command, which was made while the frame before was on show.
    """
    moments, flags = [], []
    for wound in wounds:
        attacker, victim, shot = wound.firing.fighter, wound.victim, wound.firing.frame
        for frame in (shot + tick * stride for tick in SPAN):
            shown = victim.at(frame - 1)
            moments.append((attacker.at(frame), shown, victim.at(frame - 1 - stride)))
            fired = not fired_in[attacker].isdisjoint(range(frame, frame - stride, -1))
            # A teleport holds the view for more than a frame.
            forced = attacker.steady_back(frame, 2 * stride) > frame - 2 * stride
            flags.append(ATTACK * fired | DISTURBED * (forced or (frame <= shot and shown.absent)))

    own, *victims = zip(*moments, strict=True)
    views = _angles([pose.view for pose in own])
    lines = [
        _sightlines([(pose.eye, other.box) for pose, other in zip(own, others, strict=True)])
        for others in victims
    ]
    on_target, on_earlier_target = (
        each.under(views) & [other.playing for other in others]
        for each, others in zip(lines, victims, strict=True)
    )
    msec, errors = np.full(len(flags), _TICK_MS), lines[0].error(views)
    commands = aimed_commands(msec, np.array(flags), views, errors, on_target, on_earlier_target)
    return commands.reshape(len(wounds), len(SPAN))


def _sightlines(sights: Sequence[tuple[Point, Box]]) -> Sightlines:
    table = np.array([(*eye, *box.centre, box.half_height) for eye, box in sights])
    return Sightlines(table[:, :3], table[:, 3:6], half_height=table[:, 6])


def _angles(views: Sequence[View]) -> Angles:
    return np.array([complex(*view) for view in views])
