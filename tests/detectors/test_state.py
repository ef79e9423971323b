"""The kinds of state that a detector can declare."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from q2sentry.base.codec import Codec
from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.state import ByServer, Numbers, Objects, Upkeep

COLUMNS = np.dtype(
    [
        ("count", "u1"),
        ("tick", "i8"),
        ("seen", "?"),
        ("ring", "f4", (2, 3)),
        ("last", [("yaw", "i2"), ("big", "u8")], 2),
    ]
)


@dataclass
class Note:
    ticks: list[int]


def declared(columns=COLUMNS):
    detector = SimpleNamespace(
        numbers=Numbers(columns),
        _visits=Numbers(np.int64, lasts="visit"),
        scratch=Numbers(np.int64, saved=False),
        notes=Objects(Note),
        cache=Objects(object, lasts="visit", saved=False),
        servers=ByServer(Note),
        unrelated={0: "stays"},
    )
    upkeep = Upkeep(detector)
    upkeep.open(0)
    return detector, upkeep


def played():
    detector, upkeep = declared()
    detector.numbers["count"][0] = detector._visits[0] = detector.scratch[0] = 7
    detector.notes[0], detector.cache[0] = Note([1]), object()
    return detector, upkeep


def test_a_reconnect_clears_what_lasts_for_a_connection_and_a_new_visitor_clears_all():
    detector, upkeep = played()
    upkeep.open(5000)
    assert upkeep.save(0) == {"numbers": {"count": 7}, "visits": 7, "notes": {"ticks": [1]}}
    upkeep.resume(0)
    assert (upkeep.save(0), detector.scratch[0], len(detector.cache)) == ({"visits": 7}, 0, 1)
    upkeep.open(0)
    assert (upkeep.save(0), detector.cache, detector.unrelated) == (None, {}, {0: "stays"})


@given(arrays(COLUMNS, 1))
def test_any_numbers_come_back_through_a_checkpoint(values):
    (before, saving), (after, restoring) = declared(), declared()
    before.numbers[:1] = values
    restoring.restore(0, json.loads(Codec(object, "it").dump_json(saving.save(0))))
    for name in COLUMNS.names:
        np.testing.assert_array_equal(after.numbers[name][0], values[name][0])


def test_columns_can_come_and_go_between_releases():
    after, restoring = declared([("count", "u4"), ("new", "f8")])
    restoring.restore(0, {"numbers": {"count": 7, "tick": 9}, "gone": 1})
    assert after.numbers[0].item() == (7, 0)


@pytest.mark.parametrize(
    "saved",
    [
        7,
        {"numbers": 7},
        {"numbers": {"count": -1}},
        {"numbers": {"count": 256}},
        {"numbers": {"tick": 1.5}},
        {"numbers": {"tick": float("nan")}},
        {"numbers": {"tick": 1 << 70}},
        {"numbers": {"seen": 2}},
        {"numbers": {"ring": [1] * 7}},
        {"numbers": {"ring": [[1]]}},
        {"visits": "7"},
        {"notes": {"ticks": ["soon"]}},
    ],
)
def test_damage_is_refused(saved):
    with pytest.raises(Q2SentryError, match="damaged"):
        declared()[1].restore(0, saved)


_KEYS = st.sampled_from(["numbers", "visits", "notes", "ticks", "yaw", "big", *COLUMNS.names])
_SCALARS = st.none() | st.integers() | st.floats() | st.text(max_size=2)


@given(st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner)))
def test_any_data_raises_only_our_error(saved):
    try:
        declared()[1].restore(0, {"numbers": saved})
    except Q2SentryError as error:
        assert "damaged" in str(error)


def test_a_servers_state_is_saved_and_forgotten():
    (before, saving), (after, restoring) = declared(), declared()
    before.servers["arena"] = Note([3])
    restoring.restore_server("arena", saving.save_server("arena"))
    assert (after.servers, saving.save_server("other")) == ({"arena": Note([3])}, None)
    restoring.forget_server("arena")
    assert not after.servers
