import hashlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from q2sentry.events import INPUT, SAMPLE, Frame, Goodbye, Heartbeat, InputFrame, Leave, Presence
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import MAX_BODY, Direction, Drop, Envelope, Rejected, Signer
from support.game import KEY

u16, u32, u64 = (st.integers(0, 2**bits - 1) for bits in (16, 32, 64))
flag, text = st.booleans(), st.binary(max_size=63)
list_id = st.binary(min_size=16, max_size=16)


def packed(size):
    return st.integers(0, 3).flatmap(lambda n: st.binary(min_size=size * n, max_size=size * n))


checksum = st.none() | st.integers(-(2**31), 2**31 - 1)
records = st.one_of(
    st.builds(Heartbeat, u32, u64, u32, u16, u16, flag, flag, text, text, u32, checksum),
    st.builds(Presence, u32, st.integers(0, 1023), flag, text, text),
    st.builds(Leave, u32),
    st.builds(Frame, u32, packed(SAMPLE.itemsize), flag),
    st.builds(InputFrame, u32, packed(INPUT.itemsize)),
    st.just(Goodbye()),
    st.builds(wire.KickResult, u32, st.integers(0, 255)),
    st.builds(
        wire.PluginDrops,
        st.tuples(*(st.tuples(st.just(reason), u64) for reason in wire.PLUGIN_DROP_REASONS)),
    ),
    st.builds(wire.Hello, u64),
    st.builds(wire.Kick, u32, u16, u32, u32, u64, st.binary(max_size=160)),
    st.builds(wire.BansHeld, list_id, list_id, u32, flag),
    st.builds(wire.BanListPart, list_id, u32, u32, text),
    st.builds(wire.RecordDemo, u64, u32, u16),
    st.builds(wire.Demo, u64, text),
    st.builds(wire.Findings, u32, st.binary(max_size=wire.MAX_TEXT)),
    st.builds(
        wire.Verdicts, st.lists(st.tuples(u32, st.integers(0, 2), u32), max_size=9).map(tuple)
    ),
)


def reason_for(datagram, direction=Direction.FROM_PLUGIN):
    with pytest.raises(Rejected) as rejected:
        wire.decode(Signer(KEY).open(direction, datagram).body)
    return rejected.value.reason


def sealed(body=b""):
    return Signer(KEY).seal(Direction.FROM_PLUGIN, Envelope(1, 2, 3, body))


@given(st.lists(records, max_size=60))
def test_records_come_back_in_order_from_bodies_that_fit(sent):
    bodies = list(wire.bodies(sent))
    assert all(len(body) <= MAX_BODY for body in bodies)
    received = [record for body in bodies for record in wire.decode(body)]
    assert [(type(r), r) for r in received] == [(type(r), r) for r in sent]


@given(st.lists(st.tuples(st.sampled_from([*wire.Type, 16]), st.binary(max_size=80)), max_size=4))
def test_any_payload_is_read_or_counted_and_spares_its_neighbours(parts):
    body = b"".join(struct.pack("<BH", kind, len(payload)) + payload for kind, payload in parts)
    read, dropped = wire.decode_counting(body + wire.encode(Leave(7)))
    assert len(read) + dropped == len(parts) + 1
    assert read[-1] == Leave(7)


@pytest.mark.parametrize("tail", [b"\x03", b"\x03\x04", b"\x03\x04\x00abc"])
def test_broken_framing_costs_the_datagram(tail):
    assert reason_for(sealed(wire.encode(Leave(7)) + tail)) == Drop.MALFORMED


def test_a_later_plugins_reasons_for_dropping_are_skipped():
    totals = range(len(wire.PLUGIN_DROP_REASONS) + 2)
    [drops] = wire.decode(struct.pack(f"<BH{len(totals)}Q", 7, 8 * len(totals), *totals))
    assert drops.counts == tuple(zip(wire.PLUGIN_DROP_REASONS, totals, strict=False))


def test_an_address_that_q2pro_made_up_is_no_address():
    [read] = wire.decode(wire.encode(Presence(1, 2, False, b"198.51.100.7", b"name")))
    assert read == Presence(1, 2, False, b"", b"name")


def test_the_envelope_is_laid_out_as_documented():
    signed = b"Q2SY\x01\x00\x00\x00" + struct.pack("<QQQ", 1, 2, 3) + b"body"
    assert sealed(b"body") == signed + hashlib.blake2s(signed, key=KEY, digest_size=16).digest()


def test_no_flipped_bit_and_no_cut_gets_through():
    good = sealed(wire.encode(Leave(7)))
    for index in range(len(good)):
        flipped = bytes([*good[:index], good[index] ^ 1, *good[index + 1 :]])
        expected = (
            Drop.MALFORMED if index < 4 else Drop.WRONG_VERSION if index == 4 else Drop.FORGED
        )
        assert reason_for(flipped) == expected
        assert reason_for(good[:index]) in (Drop.MALFORMED, Drop.FORGED)


def test_a_datagram_is_good_in_one_direction_only():
    assert reason_for(sealed(), Direction.FROM_SIDECAR) == Drop.REPLAYED


def test_an_oversized_datagram_is_malformed():
    assert reason_for(sealed(bytes(MAX_BODY)) + b"x") == Drop.MALFORMED


def test_a_later_releases_records_and_fields_are_skipped():
    unknown, grown = b"\x63\x02\x00ab", b"\x03\x06\x00\x07\x00\x00\x00ab"
    assert wire.decode(unknown + grown) == [Leave(7)]
