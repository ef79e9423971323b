"""What every detector promises. A new one is held to this by its line in the registry."""

import json

import grimp
import numpy as np
import pytest

from q2sentry.detectors import registry
from q2sentry.detectors.protocol import MOST_TICKS_AT_ONCE
from q2sentry.detectors.registry import DETECTORS
from q2sentry.web.report import render_case
from support.detectors import make, show
from support.game import IDLE, Rig, bot_samples, in_event_loop, speeding
from support.hits import SNAP, hit
from support.needs import ROOT

TICKS = 1000
each_detector = pytest.mark.parametrize("kind", DETECTORS, ids=lambda kind: kind.name)


def after_cheating(kind, batch=MOST_TICKS_AT_ONCE):
    """Row 0 has cheated in every way that a test can simulate. Row 1 has not played."""
    detector, samples = make(kind, rows=2), speeding(bot_samples())
    for start in range(0, TICKS, batch):
        ticks = np.arange(start, min(start + batch, TICKS))
        hits = [(0, hit(tick, SNAP)) for tick in ticks.tolist() if tick % 10 == 9]
        show(detector, 0 * ticks, ticks, samples[ticks], hits)
    return detector


@each_detector
def test_it_clears_nobody_unseen_and_its_rows_start_afresh(kind):
    detector = after_cheating(kind)
    detector.open(0)
    for row in (0, 1):
        assert not detector.claims(row)
        assert detector.examine(row).state in ("not_examined", "undecided")


@each_detector
def test_a_new_connection_inherits_no_claim_of_its_own(kind):
    detector = after_cheating(kind)
    detector.resume(0)
    assert not any(claim.own for claim in detector.claims(0))


@each_detector
def test_batching_changes_no_claim(kind):
    assert after_cheating(kind, 7).claims(0) == after_cheating(kind).claims(0)


@each_detector
def test_claims_survive_a_restart_and_evidence_is_json(kind):
    before, after = after_cheating(kind), make(kind)
    saved, chunk = json.loads(json.dumps(before.save(0))), before.save_history(0, 0)
    if saved is not None or chunk:
        after.restore(0, saved, [chunk.data] if chunk else [])
    assert after.claims(0) == before.claims(0)
    parts = [part.as_record() for part in after.evidence(0).parts]
    assert json.dumps(parts, allow_nan=False)
    assert parts or not after.claims(0)


def test_no_detector_knows_another():
    graph = grimp.build_graph("q2sentry", cache_dir=None)
    homes = {".".join(kind.__module__.split(".")[:3]) for kind in DETECTORS}
    pairs = [(one, other) for one in homes for other in homes if one != other]
    assert not [pair for pair in pairs if graph.chain_exists(*pair, as_packages=True)]


@in_event_loop
async def test_the_manuals_example_needs_only_its_line_in_the_registry(tmp_path, monkeypatch):
    example = {}
    exec((ROOT / "docs/architecture.md").read_text().split("```python")[1].split("```")[0], example)
    monkeypatch.setattr(registry, "DETECTORS", (*DETECTORS, example["AltitudeDetector"]))
    flying = IDLE.copy()
    flying["z"] = 3500
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "flier", flying)
        await rig.run(1)
        [case] = rig.cases()
        assert rig.record("flier")["examined"]["altitude"]["state"] == "found"
        page = render_case(case, await rig.casework.exhibits(case))
        assert "Flew out of the map" in page and "<b>3500 units</b>, above" in page
