"""The sidecar's end of the wire and nothing more: it keeps what a plugin says, and answers."""

import secrets
import socket

import numpy as np

from q2sentry.engine import Engine, Observer
from q2sentry.events import INPUT, SAMPLE, Event, Frame, Heartbeat, InputFrame, Presence
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Envelope, Signer


class MockSidecar:
    def __init__(self, key):
        self.signer = Signer(key)
        self.records = []
        self.envelopes = []
        self.plugin_address = None
        self._socket, self._port = None, 0
        self.restart()
        self.address = f"127.0.0.1:{self._port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.go_down()

    def go_down(self):
        if self._socket:
            self._socket.close()
        self._socket = None

    def restart(self):
        self.nonce, self.sequence = secrets.randbits(63) + 1, 0
        if not self._socket:
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            self._socket.bind(("127.0.0.1", self._port))
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
            self._port = self._socket.getsockname()[1]

    def poll(self):
        """Takes in what has arrived. Anything wrongly signed or malformed raises."""
        while self._socket:
            try:
                datagram, self.plugin_address = self._socket.recvfrom(2048)
            except BlockingIOError:
                return
            envelope = self.signer.open(Direction.FROM_PLUGIN, datagram)
            records = wire.decode(envelope.body)
            self.envelopes.append(envelope)
            self.records += records
            beats = any(isinstance(record, Heartbeat) for record in records)
            if beats or envelope.nonce != self.nonce:
                self.send(wire.Hello(envelope.sequence))

    def seal(self, *records, signer=None, direction=Direction.FROM_SIDECAR, **changes):
        self.sequence += 1
        body = b"".join(map(wire.encode, records))
        envelope = Envelope(self.envelopes[-1].load_id, self.nonce, self.sequence, body)
        return (signer or self.signer).seal(direction, envelope._replace(**changes))

    def send(self, *records):
        return self.send_datagram(self.seal(*records))

    def send_datagram(self, datagram):
        self._socket.sendto(datagram, self.plugin_address)
        return datagram

    def all(self, kind):
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def tick(self):
        timed = (Heartbeat, Frame)
        return next(record.tick for record in reversed(self.records) if isinstance(record, timed))

    def player(self, name):
        """The latest `PLAYER` record with that name."""
        name = name if isinstance(name, bytes) else name.encode()
        return [player for player in self.all(Presence) if player.name == name][-1]

    def samples(self, name):
        """That player's samples, oldest first. Clear `records` between loads of the plugin."""
        packed = b"".join(block.packed for block in self.all(Frame))
        samples = np.frombuffer(packed, SAMPLE)
        return samples[samples["connection"] == self.player(name).connection]

    def commands(self, name):
        commands = np.frombuffer(b"".join(each.packed for each in self.all(InputFrame)), INPUT)
        return commands[commands["connection"] == self.player(name).connection]

    def plays(self):
        """What detectors would be shown of all the records so far, with `aim` worked out."""
        engine, plays = Engine([], 1, 64), []

        class Keeper(Observer):
            def played(self, play):
                assert len(play.aim) == len(play.commands)
                plays.append(play)

        engine.observers.append(Keeper())
        engine.take(1, "", [each for each in self.records if isinstance(each, Event)], now=0)
        engine.flush(now=0)
        return plays

    def hits(self):
        """With their commands and stray presses, which the engine adds."""
        return [seated.hit for play in self.plays() for seated in play.hits]
