"""What the engine can say of a player: their record, and an exhibit of the evidence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from q2sentry.detectors.protocol import Examination, Subject
from q2sentry.engine.engine import Engine
from q2sentry.engine.finding import Finding
from q2sentry.engine.roster import Player
from q2sentry.engine.supervisor import FAILED, Supervisor
from q2sentry.events import TICKS_PER_SECOND, Samples, Ticks
from q2sentry.evidence.clips import cut, ticks_of
from q2sentry.evidence.parts import Evidence, Series
from q2sentry.evidence.takes import Source

Record = dict[str, Any]


def judgement(engine: Engine, player: Player) -> Record:
    """The part of the player record that live play and recordings share."""
    record: Record = {}
    for detector in engine.detectors:
        record |= detector.record(player.row)
    examined = {each.name: _examine(each, player) for each in engine.detectors}
    if record.get("verdict") == "human" and any(
        examined[each.name] is FAILED for each in engine.detectors if each.subject == "movement"
    ):
        record |= {"verdict": "undecided", "reason": FAILED.reason}
    sequels = engine.detectors.sequels(player)
    return record | {
        **_flag_fields(engine, player, record),
        "aim": [_as_aim_record(each) for each in player.standing if each.subject == "aim"],
        "findings": [each.as_record(sequels.get(each.id)) for each in player.findings],
        "examined": {
            each.name: examined[each.name]._asdict()
            | ({} if each.detector.clears else {"can_clear": False})
            for each in engine.detectors
        },
    }


def verdicts(engine: Engine, players: Sequence[Player]) -> list[str]:
    """Just each player's `verdict`, at a fraction of the cost."""
    rows = [player.row for player in players]
    on_movement = [each for each in engine.detectors if each.subject == "movement"]
    words = next(filter(None, (each.verdicts(rows) for each in on_movement)), None)

    def verdict(player: Player, word: str) -> str:
        if player.standing and _flags(player.standing):
            return "bot"
        missed = word == "human" and any(player.row in each.missed for each in on_movement)
        return "undecided" if missed else word

    return list(map(verdict, players, words or ["undecided"] * len(rows)))


def alerting(alerts: Iterable[Finding], back_from: Subject | None) -> bool:
    """The record's `alerting`. `back_from` is the `kind` of a confirmed case that alerts again."""
    return bool(_flags(alerts)) or back_from == "movement"


def player_record(engine: Engine, player: Player) -> Record:
    return {
        "id": player.id,
        "server": player.server.name,
        "slot": player.slot,
        "name": player.name,
        "connected": player.connected,
        "server_bot": player.server_bot,
        "ping_ms": int(engine.ping_ms[player.row]),
        **judgement(engine, player),
    }


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A player's record and evidence at one moment. Quick to take, and slow to read out."""

    player: Record
    map_name: str
    replay: bool
    finding: Finding | None
    evidence: Mapping[str, Evidence]  # By detector, the finding's own first.
    as_of: tuple[int, int]  # The game, and its tick.
    source: Source | None = None
    watched: Sequence[Finding] = ()  # Those whose moments the replay shows.

    @cached_property
    def details(self) -> Record:
        """Ready for JSON, and for the pages."""
        sections = {
            name: [part.as_record() for part in evidence.parts]
            for name, evidence in self.evidence.items()
        }
        moments = list(self._moments(sections))
        take = self.source(ticks_of(moments)) if self.source else None
        return {
            "player": self.player,
            "as_of": self.as_of,
            "map": self.map_name,
            "replay": self.replay,
            "finding": self.finding and self.finding.as_record(),
            "sections": {name: parts for name, parts in sections.items() if parts},
            "footage": cut(take, moments) if take else None,
        }

    def track(self) -> tuple[Ticks, Samples] | None:
        return next((each.track() for each in self.evidence.values() if each.track), None)

    def _moments(self, sections: Record) -> Iterator[tuple[float, str]]:
        for name, parts in sections.items():
            for part in parts:
                yield from part["moments"] if part["part"] == "moments" else ()
            for finding in self.watched:
                ticks = finding.moments if finding.detector == name else ()
                yield from ((tick / TICKS_PER_SECOND, finding.reason) for tick in ticks)


def exhibit(engine: Engine, player: Player, finding: Finding | None = None) -> Exhibit:
    lead = finding.detector if finding else None
    detectors = sorted(engine.detectors, key=lambda detector: detector.name != lead)
    taken = _exhibit(engine, player, finding, {d.name: d.evidence(player.row) for d in detectors})
    return replace(taken, watched=tuple(player.standing))


def later_exhibit(engine: Engine, player: Player, finding: Finding) -> Exhibit | None:
    """What has borne a standing finding out since it was made, if anything."""
    detector = engine.detectors[finding.detector]
    if not (evidence := detector.later_evidence(player.row)):
        return None
    return _exhibit(engine, player, finding, {detector.name: evidence})


def lapse_exhibit(engine: Engine, player: Player, finding: Finding) -> Exhibit:
    """The play that speaks for the player: their latest, and the curve that led to it."""
    parts = engine.detectors[finding.detector].evidence(player.row).parts
    curves = Evidence(part for part in parts if isinstance(part, Series))
    return _exhibit(engine, player, finding, {finding.detector: curves})


def _exhibit(
    engine: Engine, player: Player, finding: Finding | None, evidence: Mapping[str, Evidence]
) -> Exhibit:
    record = player_record(engine, player)
    server, game = player.server, player.connection[0]
    as_of, source = (game, server.tick), engine.replay_source(player)
    return Exhibit(record, player.map_name, server.replay, finding, evidence, as_of, source)


def _flags(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.subject == "movement"]


def _flag_fields(engine: Engine, player: Player, record: Record) -> Record:
    """These speak of movement, whichever of its detectors raised the flag."""
    standing = _flags(player.standing)
    earned_at = [each.live_s for each in standing if each.earned_by(player.connection)]
    fields: Record = {
        "earned": bool(earned_at),
        "flagged_for_s": round(engine.live_s(player) - min(earned_at), 1) if earned_at else 0.0,
    }
    if flags := _flags(player.findings):
        fields["flagged_at_s"] = min(record.get("flagged_at_s") or flags[0].live_s, flags[0].live_s)
    if standing and record.get("reason") not in [each.reason for each in standing]:
        fields |= {"verdict": "bot", "reason": standing[0].reason}
    return fields


def _examine(detector: Supervisor, player: Player) -> Examination:
    found = [finding for finding in player.findings if finding.detector == detector.name]
    if not found:
        return detector.examine(player.row)
    if standing := [finding for finding in found if finding in player.standing]:
        return Examination("found", standing[0].reason)
    when = "earlier" if found[-1].connection == player.connection else "on an earlier connection"
    return Examination("found", f"{when}: {found[-1].reason}")


def _as_aim_record(finding: Finding) -> Record:
    return {
        "check": finding.check,
        "detail": finding.reason,
        "tick": finding.moments[-1] if finding.moments else finding.tick,
        "examples": list(finding.examples),
    }
