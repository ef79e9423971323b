"""Real people's aim, with a simulated assist that is switched off or left on."""

from dataclasses import replace

import pytest

from q2sentry.detectors.aim import AimDetector
from support.detectors import make, show
from support.fights import ASSISTS, Overlay, hits_of, real_fight


@pytest.mark.parametrize(
    "assist", ["snap in half of the shots", "pull of 80 ms", "instant trigger"]
)
def test_only_honest_play_raises_a_doubt(assist):
    honest = hits_of(real_fight("f013"))
    assisted = hits_of(ASSISTS[assist][1](Overlay(real_fight("f013"))))
    left_on, switched_off = make(AimDetector), make(AimDetector)
    borne_out = False
    for start in range(0, len(assisted), 10):
        some = [(0, hit) for hit in assisted[start : start + 10]]
        show(left_on, hits=some)
        assert not left_on.doubt(0)
        borne_out |= bool(left_on.later_evidence(0))
        if not switched_off.claims(0):
            show(switched_off, hits=some)

    later = assisted[-1].tick
    show(switched_off, hits=[(0, replace(hit, tick=later + hit.tick)) for hit in honest])

    assert borne_out and not switched_off.later_evidence(0)
    assert switched_off.claims(0) and "no more than people's" in switched_off.doubt(0)
