"""Seeded random evenings, checked against what each connection really did.

A scripted detector makes a claim about exactly the connections that the test tells to cheat.
"""

import contextlib
import random

import numpy as np
import pytest

from q2sentry.detectors import registry
from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.movement import MovementDetector
from q2sentry.detectors.protocol import Claim, Detector, Examination
from q2sentry.detectors.speed import SpeedDetector
from q2sentry.detectors.state import Objects
from q2sentry.engine import Observer
from q2sentry.evidence.parts import Evidence, Sentence
from q2sentry.moderation.refusals import Conflict, Unconfirmed
from q2sentry.sources.feed import wire
from support.game import IDLE, SPEEDING, Rig, in_event_loop

FLYING = IDLE.copy()
FLYING["z"] = 4000
CHEATS = {"flying": FLYING, "speed": SPEEDING}
NAMES, ADDRESSES = ["ann", "bob", "cyd"], ["203.0.113.1", "203.0.113.2"]

ACTIONS = {"join": 6, "leave": 2, "rename": 1, "cheat": 4, "stop": 1, "reload": 1, "restart": 0.5}
ACTIONS |= {"decide": 2, "kick": 4, "stall": 0.5, "outage": 0.5, "network": 1}


class FlyingDetector(Detector):
    name = "flying"
    checks = ("height",)

    def __init__(self, config):
        self.since = Objects(int)

    def observe(self, play):
        for row, tick, z in zip(
            play.rows.tolist(), play.ticks.tolist(), play.samples["z"], strict=True
        ):
            self.since.setdefault(row, tick) if z > 1000 else self.since.pop(row, None)
        return np.unique(play.rows).tolist()

    def claims(self, row):
        return [Claim("height", "flies", self.since[row])] if row in self.since else []

    def examine(self, row):
        return Examination("clear", "keeps to the ground")

    def evidence(self, row):
        return Evidence([Sentence(f"since {self.since.get(row)}")])


class Evening(Observer):
    def __init__(self, rig, chance):
        self.rig, self.chance = rig, chance
        self.cheated = set()  # Of load, connection and detector.
        self.findings, self.exhibits, self.kicks = {}, {}, 0
        rig.engine.observers.append(self)
        for _ in range(2):  # Twins, as containers are.
            self.watch_kicks(rig.plug_in())

    def found(self, player, finding):
        assert (*finding.connection, finding.detector) in self.cheated
        self.findings[finding.id] = finding

    def watch_kicks(self, game):
        obey = game._obey

        def checked(kick: wire.Kick):
            earned = {
                d for d in CHEATS if (game.sender.load_id, kick.connection, d) in self.cheated
            }
            assert earned, "an innocent connection was kicked"
            self.kicks += 1
            obey(kick)

        game._obey = checked

    def lose_and_shuffle(self, arrivals):
        return self.chance.sample(arrivals, round(0.8 * len(arrivals)))

    async def step(self):
        chance, rig = self.chance, self.rig
        game = chance.choice(rig.plugins)
        seat = chance.choice([*game.seats.items(), None])
        action = chance.choices(list(ACTIONS), list(ACTIONS.values()))[0]
        if action == "join":
            game.join(chance.randrange(5), chance.choice(NAMES), address=chance.choice(ADDRESSES))
        elif action == "leave" and seat:
            game.leave(seat[0], announced=chance.random() < 0.7)
        elif action == "rename" and seat:
            seat[1].name = chance.choice(NAMES).encode()
        elif action == "cheat" and seat:
            cheat = chance.choice(list(CHEATS))
            seat[1].samples = CHEATS[cheat]
            self.cheated.add((game.sender.load_id, seat[1].connection, cheat))
        elif action == "stop" and seat:
            seat[1].samples = IDLE
        elif action == "reload":
            for each in game.seats.values():  # Somebody else may be at the keyboard afterwards.
                each.samples = IDLE
            self.watch_kicks(rig.reload(game, goodbye=chance.random() < 0.7))
        elif action == "restart":
            await rig.restart(crash=chance.random() < 0.5)
            rig.engine.observers.append(self)
            chance.shuffle(rig.plugins)
        elif action == "stall":
            rig.plugins.remove(game)
            await rig.run(chance.choice([5, 15, 40]))
            rig.plugins.append(game)
        elif action == "outage":
            network, rig.network = rig.network, lambda arrivals: []
            await rig.run(chance.choice([5, 15, 70]))
            rig.network = network
        elif action == "network":
            rig.network = chance.choice([list, self.lose_and_shuffle])
        elif action == "decide" and rig.cases():
            status = chance.choice(["confirmed", "dismissed"])
            await rig.casework.decide(chance.choice(rig.cases()).id, status, "admin")
        elif action == "kick" and rig.cases():
            case = chance.choice(rig.cases()[-4:])
            with contextlib.suppress(Conflict, Unconfirmed):
                player = rig.accused(case)
                assert (*player.connection, case.detector) in self.cheated
                if any(each.sender.load_id == player.connection[0] for each in rig.plugins):
                    await rig.during(rig.sidecar.bans.kick(player, "admin"))
        await rig.play_out(chance.randint(1, 4))
        if chance.random() < 0.3:
            await rig.sidecar.save()
        await self.check_that_nothing_is_lost_or_changed()

    async def check_that_nothing_is_lost_or_changed(self):
        while await self.rig.casework.file_some():
            pass
        filed = [(case, finding) for case in self.rig.cases() for finding in case.findings]
        assert {finding.id: finding for _, finding in filed} == self.findings
        assert len(filed) == len(self.findings)
        assert all(case.detector == finding.detector for case, finding in filed)
        for case in self.rig.cases()[-3:]:
            # Only the exhibits of findings are for good: those of later play grow.
            shown = await self.rig.casework.exhibits(case)
            now = [each for each in shown if not (each["later"] or each["lapsed"])]
            before = self.exhibits.get(case.id, [])
            assert now and now[: len(before)] == before
            self.exhibits[case.id] = now


@pytest.mark.parametrize("seed", range(6))
@in_event_loop
async def test_no_kick_is_unearned_and_no_finding_is_lost(tmp_path, monkeypatch, seed):
    detectors = (MovementDetector, HitDetector, SpeedDetector, FlyingDetector)
    monkeypatch.setattr(registry, "DETECTORS", detectors)
    monkeypatch.setattr("q2sentry.service.kicks._WAIT_S", 0.5)
    kick = {"automatic": True, "sustained_s": 6, "max_per_hour": 100}
    async with Rig(tmp_path, kick=kick, actions=dict.fromkeys(CHEATS, "kick")) as rig:
        evening = Evening(rig, random.Random(seed))
        for _ in range(150):
            await evening.step()
        assert len(evening.findings) > 5
        assert evening.kicks
