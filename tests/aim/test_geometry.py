"""The geometry that live play, demos and fights share."""

from dataclasses import replace

import numpy as np
import pytest

from q2sentry.events import ATTACK, COMMAND, DISTURBED
from q2sentry.geometry import AFTER_MS, BEFORE_MS, Sightlines, around_shot, merged
from q2sentry.sources.feed.hit_records import decode_hit, encode_hit
from support.hits import SNAP, hit


def test_a_box_is_wider_across_its_corners():
    lines = Sightlines(np.zeros((2, 3)), np.array([[500, 0, 0], [354, 354, 0]]))
    assert lines.bearing.tolist() == pytest.approx([0, 45])
    assert lines.under(lines.bearing + 2.2).tolist() == [False, True]
    right, up = lines.place_of(np.array([[500, -8, 14], [354, 354, -99]]))
    assert (*right, *up) == pytest.approx((0.5, 0, 0.5, -1))


@pytest.mark.parametrize(
    "lengths", [[1], [2], [4], [7], [8], [16], [100], [0, 0, 9], [1, 30, 3, 255]]
)
def test_a_span_covers_the_same_time_at_any_rate_and_fits_a_datagram(lengths):
    msec = np.random.default_rng(0).choice(lengths, 2000)
    ms = np.cumsum(msec)
    kept = around_shot(ms, 1000)
    longest = max(13, *lengths) + 13
    assert ms[kept[0]] - ms[1000] == pytest.approx(-BEFORE_MS, abs=longest)
    assert ms[kept[-1]] - ms[1000] == pytest.approx(AFTER_MS, abs=longest)
    assert merged(msec, 0 * msec, kept)[0][1:].tolist() == np.diff(ms[kept]).tolist()
    commands = np.zeros(len(kept), COMMAND)
    record = encode_hit(replace(hit(0, SNAP), commands=commands, shot=kept.tolist().index(1000)))
    assert len(record) < 1100 and len(decode_hit(record).commands) == len(kept)


def test_commands_that_claim_no_time_are_one():
    assert around_shot(np.zeros(5000, np.int64), 2500).size <= 3


def test_merging_keeps_a_brief_click_and_a_disturbance_but_not_a_release():
    flags = np.zeros(40, np.uint8)
    flags[[12, 25]], flags[18:22] = (ATTACK, DISTURBED), ATTACK
    lengths, kept = merged(np.ones(40, np.uint8), flags, np.array([9, 15, 20, 30, 39]))
    assert lengths.tolist() == [6, 6, 5, 10, 9]
    assert kept.tolist() == [0, ATTACK, ATTACK, DISTURBED, 0]
