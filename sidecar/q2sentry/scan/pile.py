"""All that a scan found, by player: who to look at first, and what was not judged."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from q2sentry.base.text import printable
from q2sentry.engine.sureness import Level, Sureness
from q2sentry.evidence.summary import TONES, Outcome, detectors_in, in_words, outcome, title
from q2sentry.scan.judging import Judged, Record
from q2sentry.scan.labels import Labels
from q2sentry.scan.review import Review
from q2sentry.sources.recordings.folders import FoundFiles, with_parts

HOW_TO_SEEK = (
    "To watch a moment in q2pro, play the file with `demo NAME`. On that level, type `seek` and a "
    "time just before the moment, such as `seek 3:07`."
)


@dataclass(frozen=True, eq=False)
class Appearance:
    """One player on one level of one recording."""

    recording: str
    where: str  # The recording, and the level if it has several.
    record: Record
    review: Review
    sureness: Sureness | None
    exhibit: Record  # Empty unless evidence was asked for.

    @property
    def suspected(self) -> bool:
        """A visitor's later recordings repeat what was found, but have no finding of their own."""
        return bool(self.record["findings"]) and not self.record.get("server_bot")

    @property
    def urgency(self) -> tuple[int, int]:
        rank = self.sureness.rank if self.sureness and self.suspected else len(Level)
        return rank, TONES.index(outcome(self.record).tone)

    @property
    def seeks(self) -> list[str]:
        """The moments of all their findings, in the order of play."""
        moments = {moment for each in self.review.moments.values() for moment in each}
        return sorted(moments, key=lambda moment: (len(moment), moment))


@dataclass(frozen=True)
class Totals:
    """Of everybody who played under one name."""

    name: str
    appearances: Sequence[Appearance]  # The most urgent first.

    @property
    def foremost(self) -> Appearance:
        return self.appearances[0]

    @property
    def outcome(self) -> Outcome:
        return outcome(self.foremost.record)

    @property
    def with_findings(self) -> list[Appearance]:
        return [each for each in self.appearances if each.suspected]

    @property
    def recordings(self) -> int:
        return len({each.recording for each in self.appearances})

    @property
    def found_in(self) -> int:
        return len({each.recording for each in self.with_findings})

    @property
    def found(self) -> str:
        names = (name for each in self.appearances for name in detectors_in(each.record, "found"))
        return in_words(list(dict.fromkeys(names)))

    @property
    def live_s(self) -> float:
        # A visitor's record counts their earlier recordings too.
        return sum(each.review.live_s for each in self.appearances)

    @property
    def accuracy(self) -> str:
        """Over all weapons whose hits a demo shows, or empty."""
        known = [w for each in self.appearances for w in each.review.accuracy if w.hits is not None]
        hits, rounds = sum(w.hits or 0 for w in known), sum(w.rounds for w in known)
        return f"{min(1, hits / rounds):.0%} of {rounds}" if rounds else ""


class Pile:
    def __init__(self, found: FoundFiles, judged: Sequence[Judged], errors: Iterable[str]) -> None:
        files = [part for file in found.files for part in with_parts(file)]
        self._labels = labels = Labels([*files, *found.files, *found.passed_over])
        self.recordings = dict(zip(self._names(judged), judged, strict=True))
        self.unread = [labels.shorten(printable(error)) for error in errors]
        self.empty = [name for name, each in self.recordings.items() if not each.records]
        self.passed_over = [labels.shorten(printable(str(file))) for file in found.passed_over]
        # Later play can speak for or against a visitor, so their last recording has the last word.
        self._last_word = {
            record["id"]: review.sureness
            for each in judged
            for record, review in zip(each.records, each.reviews, strict=True)
            if "id" in record and review.sureness
        }
        self.in_order = [each for name in self.recordings for each in self._appearances(name)]
        self.appearances = sorted(self.in_order, key=lambda each: each.urgency)

    @cached_property
    def everybody(self) -> list[Totals]:
        """The surest first, and among equals those with findings in more recordings."""
        by_name: dict[str, list[Appearance]] = {}
        for each in self.appearances:
            by_name.setdefault(each.record["name"].strip(), []).append(each)
        totals = (Totals(name, own) for name, own in by_name.items())
        return sorted(totals, key=lambda t: (t.foremost.urgency[0], -t.found_in, t.name.lower()))

    @property
    def to_look_at(self) -> list[Totals]:
        return [each for each in self.everybody if each.found_in]

    @property
    def headline(self) -> str:
        if not self.everybody:
            return "Nobody was judged."
        bots = any(each.record["findings"] and not each.suspected for each in self.appearances)
        aside = ", apart from the server's own bots" * bots
        if not (count := len(self.to_look_at)):
            return f"Nobody has a finding{aside}."
        verb = "has" if count == 1 else "have"
        return f"{count} of {counted(len(self.everybody), 'player')} {verb} a finding{aside}."

    @property
    def gaps(self) -> str:
        """What the headline does not cover, or nothing."""
        said = []
        for state in ("not_examined", "undecided"):
            counts = Counter(
                n for each in self.appearances for n in detectors_in(each.record, state)
            )
            names = [
                name + " (for some)" * (n < len(self.appearances)) for name, n in counts.items()
            ]
            said += [f"{title(state).capitalize()}: {in_words(names)}."] * bool(names)
        return " ".join(said)

    @property
    def not_judged(self) -> list[str]:
        """Each with its cause. Those that were passed over may be many, and stand apart."""
        return self.unread + [f"{name}: nobody was in play" for name in self.empty]

    @property
    def has_seeks(self) -> bool:
        return any(each.review.seekable and each.seeks for each in self.appearances)

    def _names(self, judged: Sequence[Judged]) -> Iterable[str]:
        seen: Counter[str] = Counter()
        for each in judged:
            seen[name := self._labels.shorten(each.name)] += 1  # A zip may repeat a name.
            yield name if seen[name] == 1 else f"{name} ({seen[name]})"

    def _appearances(self, name: str) -> Iterable[Appearance]:
        judged = self.recordings[name]
        several = any(record["level"] > 1 for record in judged.records)
        for at, (record, review) in enumerate(zip(judged.records, judged.reviews, strict=True)):
            sureness = review.sureness and self._last_word.get(record.get("id"), review.sureness)
            exhibit = judged.exhibits[at] if judged.exhibits else {}
            if exhibit:
                warnings = list(map(self._labels.shorten, exhibit["warnings"]))
                player = record | {"file": name}
                exhibit = exhibit | {"player": player, "warnings": warnings, "sureness": sureness}
            where = name + f", level {record['level']}" * several
            yield Appearance(name, where, record, review, sureness, exhibit)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
