import contextlib
import json
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.aim import AimDetector
from q2sentry.events import ReportedHit
from q2sentry.sources.feed.hit_records import decode_hit, encode_hit
from q2sentry.sources.recordings.hit_lines import hit_record, parse_hit_record
from support.detectors import make, show
from support.needs import ROOT

PAYLOAD = (ROOT / "tests/data/v1/hit-record.bin").read_bytes()
RECORD = hit_record(ReportedHit(decode_hit(PAYLOAD).tick, decode_hit(PAYLOAD)))
OFFSET_OF_X = 15


def test_a_version_1_record_opens():
    hit = decode_hit(PAYLOAD)
    assert (hit.tick, hit.attacker, hit.victim, hit.weapon) == (1234, 7, 9, "railgun")
    assert (hit.x, hit.y, hit.distance, hit.damage) == (0.25, -0.5, 512, 100)
    assert hit.commands[hit.shot].tolist() == (16, 3, 8192, -100, 5, -7)
    assert encode_hit(hit) == PAYLOAD


def test_a_version_1_recorded_line_opens():
    record = json.loads((ROOT / "tests/data/v1/hit-record.jsonl").read_text())
    assert encode_hit(parse_hit_record(record).hit) == PAYLOAD
    assert json.loads(json.dumps(RECORD)) == record | {"after_tick": record["tick"]}


def test_later_fields_are_skipped():
    assert encode_hit(decode_hit(PAYLOAD + b"more")) == PAYLOAD


def test_every_truncation_is_refused():
    for length in range(len(PAYLOAD)):
        with pytest.raises(ValueError, match="cut short"):
            decode_hit(PAYLOAD[:length])


@pytest.mark.parametrize("value", [math.nan, math.inf, -2])
@pytest.mark.parametrize("field", range(6))
def test_impossible_numbers_are_refused(field, value):
    payload = bytearray(PAYLOAD)
    struct.pack_into("<f", payload, OFFSET_OF_X + 4 * field, value)
    with pytest.raises(ValueError, match="must be between"):
        decode_hit(bytes(payload))


def test_a_weapon_name_is_made_safe():
    assert decode_hit(PAYLOAD.replace(b"railgun", b"ra\x8a\x1b\xe7un")).weapon == "ra??gun"


@given(st.dictionaries(st.integers(0, len(PAYLOAD) - 1), st.integers(0, 255), max_size=12))
def test_whatever_decodes_can_be_rated_and_checked(damage):
    payload = bytes(damage.get(at, byte) for at, byte in enumerate(PAYLOAD))
    try:
        hit = decode_hit(payload)
    except ValueError:
        return
    assert math.isfinite(hit.strength)
    assert show(make(AimDetector), hits=[(0, hit)]) == []


def test_a_line_gives_no_hit_that_the_wire_or_a_terminal_cannot_take():
    for damage, cause in (({"damage": 1 << 16}, "damage must be"), ({"weapon": ""}, "weapon must")):
        with pytest.raises(ValueError, match=cause):
            parse_hit_record(RECORD | damage)
    assert parse_hit_record(RECORD | {"weapon": "rail\x1b[2J"}).hit.weapon == "rail?[2J"
    with pytest.raises(Q2SentryError, match="300 commands does not fit"):
        encode_hit(parse_hit_record(RECORD | {"commands": RECORD["commands"][:1] * 300}).hit)


junk = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4), st.lists, max_leaves=8
)


@given(st.dictionaries(st.sampled_from(list(RECORD)), junk, max_size=2))
def test_a_damaged_line_raises_only_value_error(damage):
    with contextlib.suppress(ValueError):
        assert math.isfinite(parse_hit_record(RECORD | damage).hit.strength)
