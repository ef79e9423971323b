"""A target for the sidecar's wire decoder, and the engine and detectors behind it.

An input is a run of records. They are signed correctly, or none would get past the MAC.
"""

import functools
import io
import json
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from fuzz.targets import Target, mutate
from q2sentry.detectors.protocol import DetectorConfig
from q2sentry.detectors.registry import build_detectors
from q2sentry.engine import Engine
from q2sentry.engine.records import exhibit
from q2sentry.events import SAMPLE, Frame, Heartbeat, Presence
from q2sentry.service.feed import Feed
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import MAX_BODY
from q2sentry.sources.feed.receiver import Receiver
from q2sentry.sources.feed.sender import Sender
from q2sentry.sources.recordings.playback import play
from q2sentry.store.models import model_loader
from support.hits import BY_HAND, SNAP, hit
from support.matches import duel

_KEY, _PEER, _CONFIG = (
    bytes(32),
    ("127.0.0.1", 1),
    DetectorConfig(functools.cache(model_loader())),
)
_RELEASED = Path(__file__).parents[1] / "data/v1/wire.json"
_RECORD = struct.Struct("<BH")
_OPENING = [
    Heartbeat(0, 0, 3, 10, 1, True, False, b"server", b"map"),
    *(Presence(number, number, False, b"127.0.0.1", b"name") for number in (1, 9)),
]


def _frame(tick):
    samples = np.zeros(2, SAMPLE)
    samples["connection"], samples["flags"] = (1, 9), 4 * (tick % 4)
    samples["x"], samples["commands"], samples["claimed_ms"] = (20 * tick, 400), 6, 100
    return Frame(tick, samples.tobytes())


def _ticks_with_commands():
    """Connection 1 shoots connection 2, who takes the number 9 here."""
    snapper, runner = duel(3)
    runner = replace(runner, connection=9)
    hits = [each._replace(hit=replace(each.hit, victim=9)) for each in snapper.hits]
    ticks = play([replace(snapper, hits=hits), runner])
    return [event for tick, events in ticks if 6 <= tick <= 12 for event in events]


def _made_up():
    runs = [
        [wire.PluginDrops((("unsent", 3),)), wire.BansHeld(bytes(16), bytes(16), 5, True)],
        [wire.Demo(7, b"q2sentry-case7-1.mvd2"), wire.KickResult(1, 0)],
        _ticks_with_commands(),
        [_frame(1), hit(1, BY_HAND), _frame(2)],
        [each for tick in range(1, 80, 10) for each in (_frame(tick), hit(tick, SNAP))],
    ]
    released = json.loads(_RELEASED.read_text())["from_plugin"]
    return [
        *(b"".join(map(wire.encode, records)) for records in runs),
        *(bytes.fromhex(datagram)[32:-16] for datagram in released),
    ]


def _records(data):
    """Each with its header. The last may be cut short."""
    stream, records = io.BytesIO(data), []
    while header := stream.read(_RECORD.size):
        records.append(header + stream.read(int.from_bytes(header[1:], "little")))
    return records


def _mutate(data, chance):
    """The length is put right, so that the change reaches the record's own decoder."""
    if not (records := _records(data)):
        return mutate(data, chance)
    at = chance.randrange(len(records))
    payload = mutate(records[at][_RECORD.size :], chance)[:MAX_BODY]
    changed = _RECORD.pack(records[at][0], len(payload)) + payload
    records[at : at + chance.choice((0, 1, 1))] = [changed]
    return b"".join(records)


def _check(data, _):
    sender = Sender(_KEY)
    receiver = Receiver(_KEY, lambda datagram, _: sender.hear(datagram), max_links=4)
    engine = Engine(build_detectors(_CONFIG), 2, 4)
    feed = Feed(receiver, engine)
    for _ in range(2):
        feed.digest([(datagram, _PEER) for datagram in sender.seal(_OPENING)], 0)
    refused = receiver.dropped.total()
    bodies = [b""]
    for record in _records(data):
        if len(bodies[-1]) + len(record) > MAX_BODY:
            bodies.append(b"")
        bodies[-1] += record[:MAX_BODY]
    feed.digest([(sender.seal_body(body), _PEER) for body in bodies], 0)
    outcome = "dropped" if receiver.dropped.total() > refused else "taken"
    feed.digest([(data, _PEER)], 0)
    engine.tidy(1, 3600)
    for player in engine.roster:
        json.dumps(exhibit(engine, player).details, allow_nan=False)
        feed.tell_verdicts(player.server)
    return outcome


WIRE = Target(_check, _made_up, mutate=_mutate, longest=8192)
