"""Goes through a level's effects, and gives each player their shots and hits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from q2sentry.events import TICKS_PER_SECOND, Hit, ReportedHit, Shot
from q2sentry.sources.recordings.demos.combat.causes import Causes, Firing
from q2sentry.sources.recordings.demos.combat.fighter import Fighter
from q2sentry.sources.recordings.demos.combat.measures import SPAN, commands_around, measure
from q2sentry.sources.recordings.demos.combat.victims import Victims, Wound
from q2sentry.sources.recordings.demos.combat.weapons import Armoury
from q2sentry.sources.recordings.demos.effects import Mark
from q2sentry.sources.recordings.demos.level import Level


@dataclass
class Tally:
    shots: list[Shot] = field(default_factory=list)
    hits: list[ReportedHit] = field(default_factory=list)
    victims: Counter[Fighter] = field(default_factory=Counter)


def tally_level(
    level: Level, fighters: Sequence[Fighter], seconds: Sequence[float], rate: float
) -> dict[Fighter, Tally]:
    tallies = {fighter: Tally() for fighter in fighters}
    fired_in: dict[Fighter, set[int]] = defaultdict(set)
    wounds: list[tuple[int, int, Wound]] = []
    stride = round(rate / TICKS_PER_SECOND)

    def tick_of(frame: int) -> int:
        return round(seconds[frame] * TICKS_PER_SECOND)

    for frame, firings, found in _frames(level, fighters, seconds):
        for firing in firings:
            fighter, weapon = firing.fighter, firing.weapon
            fired_in[fighter].add(frame)
            shot = Shot(tick_of(frame), fighter.slot, weapon.name, weapon.bullets, weapon.traced)
            tallies[fighter].shots.append(shot)
        if not found:
            continue
        level.budget.spend_hits(len(found))
        for wound in found:
            fired_in[wound.firing.fighter].add(wound.firing.frame)
        taken = Counter(wound.victim for wound in found)
        wounds += [(frame, taken[wound.victim], wound) for wound in found]

    if not wounds:
        return tallies
    found = [wound for *_, wound in wounds]
    measured = zip(measure(found, stride), commands_around(found, fired_in, stride), strict=True)
    for (frame, shared_by, wound), (geometry, commands) in zip(wounds, measured, strict=True):
        attacker = wound.firing.fighter
        hit = Hit(
            tick=tick_of(frame),
            attacker=attacker.slot,
            victim=wound.victim.slot,
            weapon=wound.firing.weapon.name,
            kind=wound.kind,
            damage=min((wound.victim.loss_at(frame) or 0) // shared_by, 0xFFFF),
            **geometry,
        )
        if not attacker.by_body:
            first = tick_of(wound.firing.frame)
            hit = replace(hit, commands=commands, shot=SPAN.index(0), first_command=first)
        last_tick = max(hit.tick, tick_of(attacker.last))
        tallies[attacker].hits.append(ReportedHit(min(hit.tick + SPAN[-1], last_tick), hit))
        tallies[attacker].victims[wound.victim] += 1
    return tallies


def _frames(
    level: Level, fighters: Sequence[Fighter], seconds: Sequence[float]
) -> Iterator[tuple[int, list[Firing], list[Wound]]]:
    armoury = Armoury(level.mod, level.models)
    causes = Causes(armoury, seconds)
    firsts, ends = np.reshape([(each.first, each.last + 1) for each in fighters], (-1, 2)).T
    for frame, effects in level.effects.items():
        present = [*compress(fighters, ((firsts <= frame) & (frame <= ends)).tolist())]
        by_slot = {each.slot: each for each in present}
        firings = causes.firings(frame, effects, by_slot)
        shots = list(firings.values())
        if armoury.is_action:  # On a fast server, its flash waits for the gun's next animation.
            firings |= {
                len(effects) + place: firing
                for place, firing in causes.firings(
                    frame, level.effects.get(frame + 1, ()), by_slot
                ).items()
            }
        marks: dict[Firing, list[Mark]] = defaultdict(list)
        for firing, mark in causes.wounds(frame, effects, firings):
            marks[firing].append(mark)
        # One player's bullets in one frame are one hit, also where they made several flashes.
        found: dict[tuple[Fighter, int, Fighter], Wound] = {}
        if marks:
            victims = Victims(frame, present)
            for firing, own in marks.items():
                for wound in victims.of(firing, own):
                    found.setdefault((firing.fighter, firing.frame, wound.victim), wound)
        yield frame, shots, list(found.values())
