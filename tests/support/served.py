"""A real fight as a Quake 2 server would report it. The server and the network are simulated."""

from dataclasses import replace

import numpy as np

from q2sentry.detectors.aim import AimDetector
from q2sentry.events import SAMPLE, ReportedHit, State, Track
from q2sentry.scan.playthrough import Playthrough
from q2sentry.sources.recordings.fights.bodies import bodies
from q2sentry.training.simulate.aim_streams import Stream
from support.detectors import make
from support.fights import with_commands
from support.matches import MATCH

# Each has the round trip and its jitter in milliseconds, and the packets that go up in a second.
LINES = {"LAN": (2, 1, 125), "near": (40, 3, 30), "far": (100, 10, 30)}


def at_ten_hertz(fight, *, received=False):
    """With the others as a client draws them from ten frames a second, or as it last got them."""
    t = np.arange(np.ceil(10 * fight.view["t"][-1]) + 1) / 10
    tables = []
    for who, body in bodies(fight.others).items():
        places, known = body.at(t)
        rows = np.column_stack([t, 0 * t + who, 0 * t + body.hostile, places])[known]
        tables += [rows - [0.0999, 0, 0, 0, 0, 0], rows] if received else [rows]
    table = np.concatenate(tables)
    columns = table[np.argsort(table[:, 0], kind="stable")].T
    others = dict(zip(("t", "who", "enemy", *"xyz"), columns, strict=True))
    return fight._replace(others=others)


def with_trigger(fight, change):
    """With the presses that a change of its `Stream` makes."""
    stream = Stream.of(with_commands(fight))
    attack = change(stream, np.random.default_rng(0)).attack
    return fight._replace(view={**fight.view, "attack": attack * 1.0})


def tracks_of(fight, round_trip_ms, jitter_ms, packets_a_second):
    """The shooter's, and then the others'. Hits name their command, as the plugin's do."""
    ms = np.rint(1000 * fight.view["t"])
    gap_ms = max(1000 / packets_a_second, np.median(np.diff(ms)))
    packets = np.ceil(ms / gap_ms).astype(int)
    sent_ms = ms[np.searchsorted(packets, packets, "right") - 1]
    delays_ms = abs(np.random.default_rng(0).normal(0, jitter_ms, packets[-1] + 1))
    # The screen showed the game of a frame and half a trip ago.
    arrived_ms = np.maximum.accumulate(sent_ms + 100 + round_trip_ms + delays_ms[packets])
    command_ticks = np.ceil(arrived_ms / 100).astype(np.int64)

    own = with_commands(fight)
    ticks = np.arange(command_ticks[-1] + 3)
    latest = (np.searchsorted(command_ticks, ticks, "right") - 1).clip(0)
    eyes = np.column_stack([fight.view[axis][latest] for axis in "xyz"])
    samples = _samples(eyes, fight.view["state"][latest])
    samples["ping_ms"] = round_trip_ms + gap_ms / 2 + delays_ms.mean()
    samples["claimed_ms"] = np.bincount(command_ticks, own.commands["msec"], len(ticks))

    hits = []
    for _, hit in own.hits:
        if len(hit.commands):
            shot = int(np.searchsorted(ms, ms[hit.first_command] + _ms_to_shot(hit)))
            tick = int(command_ticks[shot])
            bare = {"tick": tick, "first_command": shot, "shot": 0, "commands": hit.commands[:0]}
            hits.append(ReportedHit(tick + 2, replace(hit, victim=1 + hit.victim, **bare)))
    sent = {"commands": own.commands, "command_ticks": command_ticks, "hits": hits}
    tracks = [Track("shooter", 0, ticks, samples, match=MATCH, connection=1, **sent)]
    for slot, body in enumerate(bodies(fight.others).values(), 1):
        places, known = body.at(ticks / 10)
        theirs = _samples(places, np.where(known, State.PLAYING, State.NOT_IN_PLAY))
        theirs["team"] = 1 + body.hostile
        tracks.append(Track("other", slot, ticks, theirs, match=MATCH, connection=1 + slot))
    return tracks


def checks_that_find(fight, line):
    tracks = tracks_of(fight, *LINES[line])
    shooter, *_ = Playthrough([make(AimDetector)], len(tracks)).play(tracks)
    return {finding.check for finding in shooter.findings}


def _ms_to_shot(hit):
    return hit.commands["msec"][1 : hit.shot + 1].sum()


def _samples(centres, states):
    samples = np.zeros(len(centres), SAMPLE)
    samples[["half_width", "bottom", "top", "team"]] = 16, -28, 28, 1
    (samples["x"], samples["y"], samples["z"]), samples["state"] = centres.T, states
    return samples
