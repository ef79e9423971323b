import numpy as np
import pytest

from q2sentry.detectors.movement.model_file import encode_model, parse_model
from q2sentry.training.data.corpus import LabelledTrack
from q2sentry.training.evaluate import disguises as unseen_disguises
from q2sentry.training.evaluate.streaming import stream
from q2sentry.training.fit import second_opinion
from q2sentry.training.fit.movement import StartingPoint, gather
from q2sentry.training.fit.recipes import DEFAULT
from q2sentry.training.simulate import disguises, variations
from support.tracks import bot, part, simulated_person


def test_a_second_opinion_is_fitted_from_scratch_and_survives_its_file(monkeypatch):
    monkeypatch.setattr(second_opinion, "FEWEST_GROUPS", 4)
    rng = np.random.default_rng(0)
    people = [variations.never_strafing(simulated_person(80, seed)) for seed in range(5)]
    entries = [LabelledTrack(track, False, f"human/{n}") for n, track in enumerate(people[1:])]
    entries += [
        LabelledTrack(part(bot(), n, n + 150), True, f"bot/{n}") for n in range(0, 600, 150)
    ]
    training = gather(entries, StartingPoint(DEFAULT), 0)
    fitted = training.fit(0).model
    model = parse_model(encode_model(fitted, training.examples.to_arrays(fitted)))
    assert model.identity == fitted.identity
    assert model.opinion.rules.flag_at >= 15
    unseen = [people[0], disguises.hopping(part(bot(), 700, 900), rng)]
    assert ["second_opinion" in each.flags for each in stream(model, unseen)] == [False, True]


@pytest.mark.parametrize(
    "wear", [*dict.fromkeys(disguises.DISGUISES), *unseen_disguises.SINGLE.values()]
)
def test_each_disguise_changes_a_copy_and_copes_with_scraps(wear):
    rng, track = np.random.default_rng(0), part(bot(), 0, 30)
    before = track.samples.tobytes()
    assert wear(track, rng).samples.tobytes() != before == track.samples.tobytes()
    for seconds in (0, 0.1, 0.2) * 8:
        worn = wear(part(track, 0, seconds), rng)
        assert len(worn.ticks) == len(worn.samples)
