"""Fuzzes the wire decoder, and all that its records reach, with correctly signed datagrams.

pip install atheris
python tests/fuzz/fuzz_wire.py -max_total_time=600 -timeout=10 -rss_limit_mb=1024
"""

import functools
import json
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["q2sentry"]):
    from q2sentry.app.feed import Feed
    from q2sentry.detectors.protocol import Supplies
    from q2sentry.detectors.registry import build_detectors
    from q2sentry.engine import Engine
    from q2sentry.engine.records import exhibit
    from q2sentry.events import Heartbeat, Presence
    from q2sentry.sources.feed.envelope import MAX_BODY
    from q2sentry.sources.feed.receiver import Receiver
    from q2sentry.sources.feed.sender import Sender
    from q2sentry.store.models import model_loader

KEY, PEER, SUPPLIES = bytes(32), ("127.0.0.1", 1), Supplies(functools.cache(model_loader()))
SEEDS = Path(__file__).parents[1] / "data/v1/wire.json"
OPENING = [
    Heartbeat(0, 0, 3, 10, 1, True, False, b"server", b"map"),
    *(Presence(number, number, False, b"127.0.0.1", b"name") for number in (1, 2)),
]


def one_input(data):
    sender = Sender(KEY)
    receiver = Receiver(KEY, lambda datagram, _: sender.hear(datagram), max_links=4)
    engine = Engine(build_detectors(SUPPLIES), 2, 4)
    feed = Feed(receiver, engine)
    for _ in range(2):
        feed.digest([(datagram, PEER) for datagram in sender.seal(OPENING)], 0)
    signed = [sender.seal_body(data[at : at + MAX_BODY]) for at in range(0, len(data), MAX_BODY)]
    feed.digest([(datagram, PEER) for datagram in [*signed, data]], 0)
    engine.tidy(1, 3600)
    for player in engine.roster:
        json.dumps(exhibit(engine, player).details, allow_nan=False)
        feed.tell_verdicts(player.server)


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as corpus:
        for number, datagram in enumerate(json.loads(SEEDS.read_text())["from_plugin"]):
            Path(corpus, str(number)).write_bytes(bytes.fromhex(datagram)[32:-16])
        atheris.Setup([*sys.argv, "-max_len=4096", corpus], one_input)
        atheris.Fuzz()
