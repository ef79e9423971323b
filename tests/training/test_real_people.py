"""No perturbation makes a bot of a real person. `q2sentry evaluate` covers everybody in turn."""

import numpy as np
import pytest

from q2sentry.cli.offline_options import SEED
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import cut_track
from q2sentry.training.data.corpus import read_corpus
from q2sentry.training.data.listing import list_index
from q2sentry.training.evaluate.perturbations import PERTURBATIONS
from q2sentry.training.evaluate.streaming import stream
from q2sentry.training.fit.movement import fit_model, start_from
from q2sentry.training.fit.recipes import DEFAULT
from support.tracks import part, simulated_person, standing


@pytest.fixture(scope="module")
def strangers(shared):
    """The Quake 2 tracks of every third person, and a model fitted without those people."""
    listed = list_index(shared / "corpus" / "index.csv")
    listed += list_index(shared / "network_bots" / "index.csv")
    # A model file numbers its groups in the order of their names.
    names = sorted({f"{i.label}/{i.group}" for i in listed if "stuck" not in i.note})
    people = sorted({i.group for i in listed if i.label == "human" and i.game == "q2"})
    held = {*people[::3], "p20"}  # The beginner.
    examples = start_from("default").examples
    assert len(set(examples.group)) == len(names)
    others = examples.without(f"known:{names.index(f'human/{group}')}" for group in held)
    assert others.is_bot.sum() == examples.is_bot.sum()
    tracks = [e.track for e in read_corpus([i for i in listed if i.group in held]).entries]
    return tracks, fit_model(others, DEFAULT, SEED).model


def test_strangers_are_called_human(strangers):
    tracks, model = strangers
    outcomes = stream(model, tracks)
    assert not any(outcome.flagged for outcome in outcomes)
    assert {o.verdict.verdict for o in outcomes if o.verdict.live_s > 350} == {"human"}


@pytest.mark.parametrize("condition", PERTURBATIONS)
def test_no_stranger_is_flagged_under(condition, strangers):
    tracks, model = strangers
    rng = np.random.default_rng(0)
    outcomes = stream(model, [PERTURBATIONS[condition](track, rng) for track in tracks])
    assert sum(outcome.verdict.live_s for outcome in outcomes) > 3000
    assert not any(outcome.flagged for outcome in outcomes)


@pytest.mark.parametrize("condition", PERTURBATIONS)
def test_each_perturbation_changes_the_track_and_copes_with_scraps(condition):
    rng, track = np.random.default_rng(0), simulated_person(200)
    track.samples["pitch"] = track.samples["z"] = 5
    before = track.samples.tobytes()
    changed = PERTURBATIONS[condition](track, rng)
    assert changed.samples.tobytes() != before == track.samples.tobytes()
    assert (np.diff(changed.ticks) > 0).all()
    assert (
        features.moving_s(features.count_blocks(cut_track(changed.ticks, changed.samples))).sum()
        > 30
    )
    for scrap in (standing(0), part(track, 0, 0.1), part(track, 0, 0.2)):
        changed = PERTURBATIONS[condition](scrap, rng)
        assert len(changed.ticks) == len(changed.samples)
