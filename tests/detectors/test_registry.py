"""What every detector promises. A new one is held to this by its line in the registry."""

import asyncio
import functools
import importlib
import json
from dataclasses import replace

import grimp
import numpy as np
import pytest

from q2sentry.base.clock import Clock
from q2sentry.detectors.protocol import (
    MOST_TICKS_AT_ONCE,
    Claim,
    Detector,
    DetectorConfig,
    Examination,
)
from q2sentry.detectors.registry import DETECTORS, build_detectors
from q2sentry.detectors.state import Numbers, Objects
from q2sentry.engine import Engine
from q2sentry.engine.records import exhibit, judgement
from q2sentry.events import Heartbeat, Leave, Presence, Track
from q2sentry.evidence.parts import Evidence, Sentence
from q2sentry.sources.recordings.playback import play
from q2sentry.store.checkpoints import Checkpoints
from q2sentry.store.database import Database
from q2sentry.store.models import model_loader
from support.detectors import Recordings
from support.needs import ROOT
from support.tracks import standing

CONFIG = DetectorConfig(functools.cache(model_loader()))
BEAT = Heartbeat(0, 0, 3, 10, 27910, True, False, b"arena", b"box")


@functools.cache
def all_recordings():
    found = {}
    for file in (ROOT / "tests").glob("*/test_*.py"):
        if "\nRECORDINGS =" in file.read_text():
            given = importlib.import_module(f"{file.parent.name}.{file.stem}").RECORDINGS
            found[given.kind] = given
    return found


def recordings_of(kind):
    assert kind in all_recordings(), f"no test file has RECORDINGS for {kind.name}"
    return all_recordings()[kind]


@pytest.fixture(params=DETECTORS, ids=lambda kind: kind.name)
def recordings(request):
    return recordings_of(request.param)


class Game:
    """An engine with one detector, and a recording whose players stay to the end."""

    def __init__(self, kind, recording):
        tracks = recording()
        self.kind, self.engine = kind, self._new_engine(kind)
        self._to_come = list(play([tracks] if isinstance(tracks, Track) else tracks))
        self._present = []
        self.take(BEAT)

    def take(self, *events):
        self.engine.take(1, "", events, now=0)

    def play(self, until=np.inf, batch=MOST_TICKS_AT_ONCE):
        while self._to_come and self._to_come[0][0] < until:
            tick, events = self._to_come.pop(0)
            # With an address, the engine knows a player again on a new connection.
            joins = [e._replace(address=b"192.0.2.1") for e in events if isinstance(e, Presence)]
            self._present += joins
            self.take(*joins, *(e for e in events if not isinstance(e, Presence | Leave)))
            if tick % batch == 0:
                self.engine.flush(now=0)
                for rater in self.engine.detectors.raters:
                    rater.fit_now()
        self.engine.flush(now=0)
        return self

    def restart(self, folder):
        old, self.engine = self.engine, self._new_engine(self.kind)
        database = Database(folder / f"{id(self)}.sqlite")
        asyncio.run(Checkpoints(old, database, Clock()).save())
        asyncio.run(database.read(Checkpoints(self.engine, database, Clock()).load))
        database.close()
        self.take(BEAT, *self._present)
        return self

    def replace_player(self, *, same_visitor):
        old = self.player
        self.take(Leave(1))
        if not same_visitor:
            self.engine.roster.forget(old)
        self.take(self._present[0]._replace(connection=999))
        assert (self.player.row, self.player is old) == (old.row, same_visitor)
        return self

    @property
    def player(self):
        return self.engine.servers.by_game[1].slots[0]

    def findings(self):
        return [replace(each, id="", player_id="") for each in self._own(self.player.findings)]

    def standing(self):
        return self._own(self.player.standing)

    def examined(self):
        return judgement(self.engine, self.player)["examined"][self.kind.name]

    def shown(self):
        """The record and the evidence, as they are stored."""
        details = exhibit(self.engine, self.player).details
        shown = [judgement(self.engine, self.player), details["sections"].get(self.kind.name)]
        return json.loads(json.dumps(shown, allow_nan=False))

    def _own(self, findings):
        return [each for each in findings if each.detector == self.kind.name]

    @staticmethod
    def _new_engine(kind):
        return Engine(build_detectors(CONFIG, [kind]), max_servers=1, max_players=16)


def test_it_tells_its_guilty_recording_from_its_innocent_one(recordings):
    kind = recordings.kind
    guilty, innocent = (Game(kind, each).play() for each in recordings[1:])
    assert not innocent.findings() and innocent.examined()["state"] != "not_examined"
    assert guilty.examined()["state"] != "clear" and guilty.examined() != innocent.examined()
    # A detector with no checks only informs.
    assert bool(guilty.standing()) == bool(kind.checks)
    assert {each.check for each in guilty.findings()} <= set(kind.checks)
    assert guilty.shown()[1], "it shows no evidence"


def test_batching_changes_no_finding(recordings):
    games = [Game(recordings.kind, recordings.guilty).play(batch=size) for size in (1, 7, 50)]
    assert games[0].findings() == games[1].findings() == games[2].findings()


def test_a_restart_loses_nothing(recordings, tmp_path):
    games = [Game(recordings.kind, each).play() for each in recordings[1:]]
    for game in games:
        before = game.standing(), game.shown()
        game.restart(tmp_path)
        assert (game.standing(), game.shown()) == before
    for finding in games[0].findings()[:1]:
        broken_off = Game(recordings.kind, recordings.guilty).play(until=finding.tick - 2)
        assert broken_off.restart(tmp_path).play().standing()


def test_a_new_connection_inherits_no_claim_of_its_own(recordings):
    game = Game(recordings.kind, recordings.guilty).play().replace_player(same_visitor=True)
    assert not any(finding.own for finding in game.standing())


def test_a_reused_row_starts_afresh_and_clears_nobody_unseen(recordings):
    unseen = Game(recordings.kind, lambda: standing(0)).play()
    assert unseen.examined()["state"] in ("not_examined", "undecided")
    for recording in recordings[1:]:
        game = Game(recordings.kind, recording).play().replace_player(same_visitor=False)
        game.engine.detectors.review(game.player)
        assert game.shown() == unseen.shown()


def test_no_detector_knows_another():
    graph = grimp.build_graph("q2sentry", cache_dir=None)
    homes = {".".join(kind.__module__.split(".")[:3]) for kind in DETECTORS}
    pairs = [(one, other) for one in homes for other in homes if one != other]
    assert not [pair for pair in pairs if graph.chain_exists(*pair, as_packages=True)]


class Flying(Detector):
    """It keeps every promise. Each class below breaks one."""

    name = "flying"
    checks = ("height",)

    def __init__(self, config):
        self.seen, self.since = Numbers(bool), Objects(int)

    def observe(self, play):
        self.seen[play.rows] = True
        high = np.flatnonzero(play.samples["z"] > 1000)
        for at in self.order(high):
            self.since.setdefault(int(play.rows[at]), int(play.ticks[at]))
        return play.rows[high].tolist()

    def order(self, places):
        return places

    def claims(self, row):
        return [Claim("height", "flies", self.since[row])] if row in self.since else []

    def examine(self, row):
        return Examination("clear" if self.seen[row] else "not_examined", "")

    def evidence(self, row):
        return Evidence([Sentence("It flies.")] if row in self.since else [])


class NeverFinds(Flying):
    def claims(self, row):
        return []


class CountsBatches(Flying):
    def order(self, places):
        return places[::-1]


def keeping(**state):
    class Careless(Flying):
        def __init__(self, config):
            super().__init__(config)
            vars(self).update({name: make() for name, make in state.items()})

    return Careless


def flight():
    track = standing(20)
    track.samples["z"][72:] = 4000
    return track


@pytest.mark.parametrize(
    ("careless", "promise"),
    [
        (NeverFinds, test_it_tells_its_guilty_recording_from_its_innocent_one),
        (CountsBatches, test_batching_changes_no_finding),
        (keeping(since=dict), test_a_restart_loses_nothing),
        (keeping(seen=lambda: Numbers(bool, saved=False)), test_a_restart_loses_nothing),
        (keeping(since=dict), test_a_reused_row_starts_afresh_and_clears_nobody_unseen),
        (
            keeping(since=lambda: Objects(int, lasts="visit")),
            test_a_new_connection_inherits_no_claim_of_its_own,
        ),
    ],
)
def test_a_careless_detector_breaks_a_promise(careless, promise, tmp_path):
    folder = [tmp_path] if promise is test_a_restart_loses_nothing else []
    promise(Recordings(Flying, flight, lambda: standing(20)), *folder)
    with pytest.raises(AssertionError):
        promise(Recordings(careless, flight, lambda: standing(20)), *folder)


def test_a_detector_without_recordings_breaks_them_all():
    with pytest.raises(AssertionError, match="no test file has RECORDINGS for flying"):
        recordings_of(Flying)
