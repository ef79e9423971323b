import pytest
from hypothesis import given
from hypothesis import strategies as st

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.movement import MovementJudge
from q2sentry.detectors.movement.checkpoint import WINDOW_SAMPLES
from q2sentry.store.migrations.detector_state import window_chunk
from support.tracks import DATA, bot, evidence, feed, judge_tracks, part, shipped, verdict_on


@pytest.fixture(scope="module")
def saved():
    """A judge, and the chunks that a checkpoint a minute would have kept of it."""
    judge, chunks, since = MovementJudge(shipped()), [], 0
    judge.open(0)
    for start in range(0, 880, 61):
        feed(judge, 0, part(bot(), start, start + 61))
        blob, since = judge.export_row(0, since), judge.live_samples(0)
        chunks = [(end, old) for end, old in chunks if end > since - WINDOW_SAMPLES]
        chunks.append((since, blob))
    return judge, [blob for _, blob in chunks]


def test_chunks_restore_the_row_and_it_plays_on(saved):
    judge, chunks = saved
    assert max(map(len, chunks)) < 11_000
    restored = MovementJudge(shipped())
    restored.import_row(7, chunks)
    assert evidence(restored, 7) == evidence(judge, 0)
    assert restored.export_row(7) == judge.export_row(0)
    assert feed(restored, 7, part(bot(), 0, 60)) == []
    assert restored.verdict(7).earned
    assert restored.verdict(7).feed_loss == 0


@pytest.mark.parametrize("seconds", [0, 2, 5, 100])
def test_a_short_window_survives_too(seconds):
    judge = judge_tracks(shipped(), [part(bot(), 0, seconds)])
    judge.import_row(1, [judge.export_row(0)])
    assert evidence(judge, 1) == evidence(judge, 0)


@pytest.mark.parametrize(
    "spoil",
    [lambda c: [], lambda c: c[2:], lambda c: c[:3] + c[4:], lambda c: [c[-1], *c[:-1]]],
    ids=["none", "oldest missing", "middle missing", "out of order"],
)
def test_missing_chunks_are_refused(saved, spoil):
    with pytest.raises(Q2SentryError, match="damaged"):
        MovementJudge(shipped()).import_row(0, spoil(saved[1]))


@given(data=st.data())
def test_damage_is_refused_and_leaves_the_row_alone(saved, data):
    judge, chunks = saved
    before, blob = judge.export_row(0), bytearray(chunks[-1])
    place = data.draw(st.integers(0, len(blob) - 1))
    if data.draw(st.booleans()):
        blob[place] ^= data.draw(st.integers(1, 255))
    else:
        del blob[place:]
    with pytest.raises(Q2SentryError, match="saved window"):
        judge.import_row(0, [*chunks[:-1], bytes(blob)])
    assert judge.export_row(0) == before


def test_a_version_1_window_still_opens():
    judge = MovementJudge(shipped())
    judge.import_row(0, [window_chunk((DATA / "v1" / "window.bin").read_bytes())])
    assert judge.verdict(0).live_s == verdict_on(part(bot(), 0, 62)).live_s
    feed(judge, 0, part(bot(), 62, 100))
    assert judge.verdict(0).score == pytest.approx(verdict_on(part(bot(), 0, 100)).score, abs=0.1)
