"""A plugin's end of the wire, without the socket. Replays, the demo and tests speak through it."""

import secrets
from collections.abc import Iterable

from q2sentry.events import Frame, InputFrame, Inputs, Samples
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Envelope, Rejected, Signer


class Sender:
    def __init__(self, key: bytes) -> None:
        self.load_id = secrets.randbits(64)
        self.nonce = 0
        self.sent = 0
        self.answered = 0  # The latest sequence number that the sidecar has answered.
        self._heard = 0
        self._signer = Signer(key)

    def seal(self, records: Iterable[wire.Record]) -> list[bytes]:
        return [self.seal_body(body) for body in wire.bodies(records)]

    def seal_body(self, body: bytes) -> bytes:
        self.sent += 1
        envelope = Envelope(self.load_id, self.nonce, self.sent, body)
        return self._signer.seal(Direction.FROM_PLUGIN, envelope)

    def hear(self, datagram: bytes) -> list[wire.Record]:
        """The sidecar's records, if the datagram is genuine and fresh."""
        try:
            envelope = self._signer.open(Direction.FROM_SIDECAR, datagram)
            records = wire.decode(envelope.body)
        except Rejected:
            return []
        if envelope.load_id != self.load_id:
            return []
        answers = max((r.answers for r in records if isinstance(r, wire.Hello)), default=0)
        if self.answered < answers <= self.sent:
            self.answered = answers
            if envelope.nonce != self.nonce:
                self.nonce, self._heard = envelope.nonce, 0
        if envelope.nonce != self.nonce or envelope.sequence <= self._heard:
            return []
        self._heard = envelope.sequence
        return records


def frames(tick: int, samples: Samples) -> list[wire.Record]:
    step = wire.SAMPLES_PER_RECORD
    return [
        Frame(tick, samples[start : start + step].tobytes(), start + step < len(samples))
        for start in range(0, len(samples), step)
    ]


def input_frames(tick: int, commands: Inputs) -> list[wire.Record]:
    return [
        InputFrame(tick, commands[start : start + wire.COMMANDS_PER_RECORD].tobytes())
        for start in range(0, len(commands), wire.COMMANDS_PER_RECORD)
    ]
