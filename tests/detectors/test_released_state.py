"""What release 0.2 saved of each detector, beside the records that it gave just before."""

import gzip
import json
import re

from q2sentry.engine.records import exhibit, judgement
from support.game import Rig, in_event_loop
from support.tracks import DATA

SAME = ("verdict", "reason", "score", "live_s", "flagged_at_s", "window_s", "hits", "weapons")


def figures(evidence):
    """The words around them may change."""
    return re.findall(r"\d+(?:\.\d+)?", json.dumps(evidence))


@in_event_loop
async def test_every_detectors_state_opens_whole_and_is_saved_again(tmp_path, caplog):
    stored = gzip.decompress((DATA / "v2" / "detectors.sqlite.gz").read_bytes())
    (tmp_path / "q2sentry.sqlite").write_bytes(stored)
    released = json.loads(gzip.decompress((DATA / "v2" / "detectors.json.gz").read_bytes()))
    async with Rig(tmp_path) as rig:
        for _ in range(2):
            for name, then in released.items():
                player = rig.player(name)
                now = judgement(rig.engine, player)
                assert [now[field] for field in SAME] == [then[field] for field in SAME]
                for finding in now["findings"]:
                    del finding["since"]  # The release did not keep it.
                assert (now["findings"], now["aim"]) == (then["findings"], then["aim"])
                assert [finding.detector for finding in player.standing] == then["standing"]
                for detector, examined in then["examined"].items():
                    today = now["examined"][detector]
                    if (name, detector) == ("shooter", "aim"):
                        # To clear a player it now needs a count that the release did not keep.
                        assert "in 24 instant hits" in today["reason"]
                    else:
                        assert today["state"] == examined["state"]
                sections = json.loads(json.dumps(exhibit(rig.engine, player).details["sections"]))
                sight = then["sight_evidence"]
                if sight and "sight" not in then["standing"]:  # Moments need a finding now.
                    sight = [part for part in sight if part["part"] != "moments"]
                assert figures(sections.get("sight")) == figures(sight)
                assert (sections.get("hits") or [])[-1:] == (then["hits_evidence"] or [])[-1:]
                assert all(sections[detector] for detector in then["standing"])
            await rig.restart()
        bot, hopper = rig.record("bot"), rig.record("hopper")
        assert (bot["earned"], hopper["earned"], hopper["flagged_for_s"]) == (True, False, 0)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
