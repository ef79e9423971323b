import random

import pytest

from q2sentry.events import Goodbye, Hit, Leave, Presence
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.link import REORDER_WAIT_S
from q2sentry.sources.feed.receiver import Receiver
from q2sentry.sources.feed.sender import Sender
from support.game import KEY

HOME, ELSEWHERE = ("127.0.0.1", 1), ("127.0.0.2", 2)


class Wire:
    def __init__(self, max_links=4):
        self.sender = Sender(KEY)
        self.replies = []
        self.receiver = Receiver(KEY, lambda *reply: self.replies.append(reply), max_links)

    def shake_hands(self):
        self.deliver(self.numbered(0))
        self.sender.hear(self.replies[-1][0])
        assert self.deliver(self.numbered(0)) == [0]
        return self

    def numbered(self, *numbers):
        return [self.sender.seal([Leave(number)])[0] for number in numbers]

    def deliver(self, datagrams, now=0.0, source=HOME):
        delivered = self.receiver.receive([(datagram, source) for datagram in datagrams], now)
        return [record.connection for _, records in delivered for record in records]


@pytest.fixture
def line():
    return Wire().shake_hands()


def test_the_handshake_is_no_drop_and_uses_nothing_before_it():
    line = Wire()
    assert line.deliver(line.numbered(1, 2)) == []
    assert not line.receiver.dropped


def test_duplicates_and_reordering_cost_nothing(line):
    datagrams, chance = line.numbered(*range(500)), random.Random(1)
    jumbled = sorted(datagrams * 2, key=lambda d: datagrams.index(d) + chance.uniform(0, 20))
    assert line.deliver(jumbled) == list(range(500))
    assert line.receiver.dropped == {Drop.REPLAYED: 500}


def test_a_lost_datagram_holds_the_rest_up_only_briefly(line):
    lost, *rest = line.numbered(1, 2, 3)
    assert line.deliver(rest) == []
    assert line.deliver([], now=REORDER_WAIT_S) == [2, 3]
    assert line.receiver.links[line.sender.load_id].lost == 1
    assert line.deliver([lost, lost], now=1) == []
    assert line.receiver.dropped == {Drop.LATE: 1, Drop.REPLAYED: 1}


def test_captured_traffic_is_useless_after_a_restart(line):
    captured = line.numbered(1, 2, 3)
    restarted = Wire()
    assert restarted.deliver(captured * 2) == []
    assert restarted.receiver.dropped == {Drop.STALE_NONCE: 6}


def test_a_replayed_datagram_does_not_redirect_replies(line):
    captured = line.numbered(1)
    line.deliver(captured)
    line.deliver(captured, source=ELSEWHERE)
    line.receiver.reply(line.receiver.links[line.sender.load_id], [wire.Kick(1, 2, 3, 4)])
    assert line.replies[-1][1] == HOME


def test_bad_datagrams_are_counted_by_reason_and_never_answered(line):
    [good] = line.numbered(1)
    answered = len(line.replies)
    bad = [
        *Sender(bytes(32)).seal([Leave(1)]),
        good[:4] + b"\x02" + good[5:],
        b"",
        line.sender.seal_body(b"\x03\xff\x00"),
    ]
    assert line.deliver([*bad, good]) == [1]
    assert line.receiver.dropped == {Drop.FORGED: 1, Drop.WRONG_VERSION: 1, Drop.MALFORMED: 2}
    assert len(line.replies) == answered


def test_a_value_that_cannot_be_used_costs_its_record_and_is_counted_once(line):
    unknown_kind = bytearray(wire.encode(Hit(tick=1, attacker=1, victim=2, weapon="railgun")))
    unknown_kind[3 + 12] = 9
    no_such_slot = wire.encode(Presence(1, 5000, False, b"", b"name"))
    datagram = line.sender.seal_body(unknown_kind + wire.encode(Leave(7)) + no_such_slot)
    assert line.deliver([datagram, datagram]) == [7]
    assert line.receiver.records_dropped == 2
    assert line.receiver.dropped == {Drop.REPLAYED: 1}


def test_new_loads_do_not_crowd_out_a_live_one(line):
    line.deliver([Sender(KEY).seal([Goodbye()])[0] for _ in range(10)])
    assert len(line.receiver.links) == 4
    assert line.receiver.dropped == {Drop.TOO_MANY_SERVERS: 7}
    assert line.deliver(line.numbered(1)) == [1]
