"""Holds an evaluation's figures against the targets, and says what follows from them."""

from collections.abc import Iterator
from typing import NamedTuple

from q2sentry.training import Figures
from q2sentry.training.data.corpus import some_of
from q2sentry.training.evaluate.disguises import SINGLE


class Target(NamedTuple):
    title: str
    wanted: str
    measured: str
    met: bool | None  # None where nothing was measured.


def targets(figures: Figures) -> list[Target]:
    people, perturbed = figures["people"]["all"], figures["under_any_perturbation"]
    known, unknown = figures["known_bots"]["all"], figures["unknown_bots"]["all"]
    disguised, clients = figures["disguised_bots"], figures["client_bots"]["all"]
    worst = min(
        (each for name, each in disguised["disguises"].items() if name in SINGLE),
        key=lambda each: each["flagged_by_s"]["300"],
        default=disguised["single"],
    )
    return [
        _nobody("People ever flagged", people["flagged"], people["people"]),
        _nobody("People flagged under any perturbation", perturbed["flagged"], perturbed["people"]),
        _at_least(
            "People with 300 s of active play called human",
            people["active_called_human"],
            people["active"],
            0.9,
        ),
        _caught("Bots of a known family", known, 30, 0.95),
        _caught("Bots of a known family", known, 60, 0.99),
        _caught("Bots of a family left out", unknown, 60, 0.8),
        _caught("Bots of a family left out", unknown, 700, 0.95),
        _caught("Client bots of a family left out", clients, 60, 0.9),
        _at_least(
            "Client bots of a family left out, ever flagged by movement",
            clients["kickable_ever"],
            clients["tracks"],
            0.7,
        ),
        _caught("Bots in one disguise", disguised["single"], 300, 0.85),
        _caught("Bots in the best of those disguises", worst, 300, 0.6),
        _caught("Part-time bots", figures["part_time_bots"], 120, 0.9),
        _caught("People played in a loop", figures["loops"]["all"], 300, 0.9),
    ]


def title_of(results: Figures, name: str) -> str:
    return f"{name}, refitted" if results["folds"] else name


def conclusions(results: Figures) -> Iterator[str]:
    for name, figures in results["models"].items():
        met = [target.met for target in targets(figures)]
        yield (
            f"Of the targets, {title_of(results, name)}{',' * bool(results['folds'])} meets "
            f"{met.count(True)} and misses {met.count(False)}"
            + f"; these recordings cannot test {met.count(None)}" * (None in met)
            + "."
        )
        if flagged := figures["people"]["all"]["flagged_groups"]:
            yield f"That model flags the movement of {some_of(flagged)}."
    if results["folds"]:
        yield "Refitted models are made for this test only. `serve` does not use them."


def _nobody(title: str, flagged: int, people: int) -> Target:
    if not people:
        return Target(title, "0", "no data", None)
    return Target(title, "0", f"{flagged} of {people}", not flagged)


def _at_least(title: str, count: int, of: int, share: float) -> Target:
    wanted = f"at least {share:.0%}"
    if not of:
        return Target(title, wanted, "no data", None)
    return Target(title, wanted, f"{count} of {of} ({count / of:.1%})", count / of >= share)


def _caught(who: str, bots: Figures, by_s: int, share: float) -> Target:
    caught = bots["flagged_by_s"][str(by_s)]
    return _at_least(f"{who}, flagged by {by_s} s", caught, bots["tracks"], share)
