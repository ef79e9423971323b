"""A simulated duel in the tables of a current plugin: samples, commands and bare hits."""

import numpy as np

from q2sentry.events import (
    ATTACK,
    INPUT,
    PLACED,
    SAMPLE,
    Hit,
    Match,
    ReportedHit,
    Track,
    Visit,
    joined,
)
from q2sentry.geometry import Sightlines, sixteen_bits
from q2sentry.sources.recordings.matches import Block, Member

MATCH = Match("arena", 77, 1, "box", -5, 1.8e9)
COMMANDS_A_TICK = 5
SHOT_EVERY = 20


def duel(seconds=40, match=MATCH, names=("snapper", "runner"), first_tick=0):
    """The first stands still and snaps onto the second, who runs in a circle."""
    ticks = first_tick + np.arange(10 * seconds)
    still, runner = np.zeros((2, len(ticks)), SAMPLE)
    runner["x"] = np.rint(8 * (600 + 200 * np.cos(ticks / 10))) / 8
    runner["y"] = np.rint(8 * 200 * np.sin(ticks / 10)) / 8
    for samples in (still, runner):
        samples[["eye_height", "half_width", "bottom", "top", "weapon"]] = (
            22,
            16,
            -24,
            32,
            b"railgun",
        )
    still["commands"], still["claimed_ms"] = COMMANDS_A_TICK, 100

    commands = np.zeros(COMMANDS_A_TICK * len(ticks), INPUT)
    commands["number"] = COMMANDS_A_TICK * first_tick + np.arange(len(commands))
    commands["msec"], commands["flags"] = 100 // COMMANDS_A_TICK, PLACED
    shown = runner[(np.arange(len(commands)) // COMMANDS_A_TICK - 1).clip(0)]
    centres = np.column_stack([shown["x"], shown["y"], shown["z"] + 4])
    bearing = Sightlines(np.array([0.0, 0, 22]), centres).bearing
    views, hits = np.full(len(commands), 70 + 0j), []
    for tick in range(10, len(ticks) - 10, SHOT_EVERY):
        shot = COMMANDS_A_TICK * tick + 2
        views[shot : shot + 30] = bearing[shot]
        commands["buttons"][shot] = ATTACK
        number = int(commands["number"][shot])
        at = int(ticks[tick])
        hit = Hit(
            tick=at, attacker=1, victim=2, weapon="railgun", distance=600, first_command=number
        )
        hits.append(ReportedHit(at + 2, hit))
    commands["yaw"], commands["pitch"] = sixteen_bits(views.real), sixteen_bits(views.imag)

    still["connection"], runner["connection"], commands["connection"] = 1, 2, 1
    sent = {"hits": hits, "commands": commands, "command_ticks": ticks.repeat(COMMANDS_A_TICK)}
    where = {"match": match, "map_name": match.map_name, "map_checksum": match.map_checksum}
    return [
        Track(names[0], 0, ticks, still, visit=Visit("a" * 10, 1), connection=1, **where, **sent),
        Track(names[1], 1, ticks, runner, visit=Visit("b" * 10, 1), connection=2, **where),
    ]


def blocks_of(tracks, ticks_each=100):
    """Encoded, as a sidecar would have written them."""
    match, blocks = tracks[0].match, []
    members = [Member(t.connection, t.slot, t.name, *t.visit, t.server_bot) for t in tracks]
    first, last = min(t.span[0] for t in tracks), max(t.span[1] for t in tracks)
    for start in range(first, last + 1, ticks_each):
        span = range(start, start + ticks_each)
        hits = [each for t in tracks for each in t.hits if each.after_tick in span]
        for table, ticks, rows, extras in (
            ("samples", "ticks", SAMPLE, (members, hits)),
            ("commands", "command_ticks", INPUT, ()),
        ):
            every_tick = np.concatenate([getattr(t, ticks) for t in tracks])
            if (inside := np.isin(every_tick, span)).any():
                own = joined([getattr(t, table) for t in tracks], rows)[inside]
                blocks.append(Block(match, table, every_tick[inside], own, *extras).encode())
    return blocks


def write_match(path, tracks):
    path.write_bytes(b"".join(block.data for block in blocks_of(tracks)))
    return path
