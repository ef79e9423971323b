"""Bots that connect as clients: simulated ones, and real ones with their family left out."""

from dataclasses import replace

import numpy as np
import pytest

from q2sentry.cli.offline_options import SEED
from q2sentry.events import INPUT
from q2sentry.training.data.corpus import LabelledTrack, read_corpus
from q2sentry.training.data.listing import list_index
from q2sentry.training.evaluate.tally import tally
from q2sentry.training.evaluate.trials import plan_folds, run_fold
from q2sentry.training.fit.movement import fit_model, start_from
from q2sentry.training.fit.recipes import DEFAULT
from q2sentry.training.simulate import motion, oddities
from q2sentry.training.simulate.client_bots import as_client
from support.tracks import bot, part, standing


@pytest.mark.parametrize("change", [as_client, oddities.in_steps, oddities.astray])
def test_each_simulation_changes_a_copy_and_copes_with_scraps(change):
    rng, track = np.random.default_rng(0), part(bot(), 100, 120)
    before = track.samples.tobytes()
    for _ in range(30):
        assert change(track, rng).samples.tobytes() != before == track.samples.tobytes()
        for scrap in (standing(0), standing(1), part(track, 0, 0.1)):
            changed = change(scrap, rng)
            assert len(changed.ticks) == len(changed.samples) == len(scrap.ticks)


def test_a_command_pushes_a_player_up_to_the_speed_wished_for():
    assert motion.accelerated(0j, 300j, 0.01) == pytest.approx(30j)
    assert motion.accelerated(300j, 300j, 0.1) == pytest.approx(300j)
    assert motion.accelerated(300j, 0j, 0.1) == pytest.approx(120j)


def test_a_client_bot_counts_only_with_its_family_left_out_and_leaks_no_map():
    sending = replace(standing(1), commands=np.zeros(1, INPUT), command_ticks=np.zeros(1, int))
    client = LabelledTrack(sending, True, "bot/client", "client", map="a")
    inside = [LabelledTrack(standing(1), True, f"bot/{name}", "x", map=name) for name in "ab"]
    folds = plan_folds([*inside, client], 0)
    assert [fold.name for fold in folds if client in fold.counted] == ["client"]
    [on_its_map] = [f for f in folds if inside[0] in f.counted and not f.whole_family]
    assert client.group in on_its_map.held_out


def test_real_client_bots_are_found_by_a_model_that_never_saw_their_family(shared):
    listed = list_index(shared / "network_bots" / "index.csv")
    everything = list_index(shared / "corpus" / "index.csv") + listed
    # A model file numbers its groups in the order of their names.
    names = sorted({f"{i.label}/{i.group}" for i in everything if "stuck" not in i.note})
    examples, trials = start_from("default").examples, []
    for fold in plan_folds(read_corpus(listed).entries, SEED):
        if fold.whole_family:
            others = examples.without(f"known:{names.index(group)}" for group in fold.held_out)
            assert len(others) < len(examples)
            model = fit_model(others, replace(DEFAULT, clearance=None), SEED).model
            trials += run_fold(fold, model, SEED)
    found = tally(trials, [model])["client_bots"]["all"]
    assert found["tracks"] == 32
    assert found["flagged_by_s"]["60"] >= 0.9 * 32 and found["kickable_ever"] >= 0.7 * 32
