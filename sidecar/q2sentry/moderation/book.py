"""Every case, and which of them a player's findings belong to."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from q2sentry.base.text import name_key
from q2sentry.engine import Finding, Player
from q2sentry.moderation.case import Case, Status
from q2sentry.moderation.networks import as_network, holds, household, provider
from q2sentry.moderation.refusals import Conflict, NotFound

# Somebody who keeps reconnecting would otherwise grow one case without end.
_FINDINGS_AT_EACH_END = 250


@dataclass(frozen=True)
class Suspect:
    """Who a player was when a finding was made. That can change before it is filed."""

    server: str
    slot: int
    name: str
    address: str

    @classmethod
    def of(cls, player: Player) -> Self:
        return cls(player.server.name, player.slot, player.name, player.address)


class CaseBook:
    def __init__(self, cases: Iterable[Case] = (), last_id: int = 0) -> None:
        self.by_id: dict[int, Case] = {}
        self.last_id = last_id  # Of erased cases too, so that an old link never opens another.
        self._by_player: dict[str, dict[str, int]] = {}  # And then by topic.
        self._decided: dict[str, set[int]] = {}  # By address.
        for case in cases:
            self.put(case)

    def __iter__(self) -> Iterator[Case]:
        return iter(self.by_id.values())

    def __getitem__(self, case_id: int) -> Case:
        if case_id not in self.by_id:
            raise NotFound(f"there is no case {case_id}; it may have passed its retention")
        return self.by_id[case_id]

    def put(self, case: Case) -> None:
        self.by_id[case.id] = case
        self.last_id = max(self.last_id, case.id)
        for player_id in case.player_ids:
            self._by_player.setdefault(player_id, {})[case.topic] = case.id
        if case.status != "open" and case.address:
            self._decided.setdefault(case.address, set()).add(case.id)
        else:
            self._decided.get(case.address, set()).discard(case.id)

    def cases_of(self, player_id: str, address: str, name: str) -> dict[str, Case]:
        """By topic. A dismissal also covers later visitors with that address and name."""
        decided = self._last_decided(address, name)
        dismissals = {key: case for key, case in decided.items() if case.status == "dismissed"}
        return dismissals | self.own_cases(player_id)

    def has_decisions_at(self, address: str) -> bool:
        return bool(self._decided.get(address))

    def confirmed_for(self, player_id: str, address: str, name: str) -> Case | None:
        """The newest confirmed case on this visitor, or on one with that address and name."""
        own = {
            key: case for key, case in self.own_cases(player_id).items() if case.status != "open"
        }
        decided = (self._last_decided(address, name) | own).values()
        confirmed = (case for case in decided if case.status == "confirmed")
        return max(confirmed, key=lambda case: (case.kind == "movement", case.id), default=None)

    def search(
        self,
        text: str = "",
        *,
        by_address: bool = False,
        status: Status | None = None,
        detector: str | None = None,
        server: str | None = None,
    ) -> list[Case]:
        """Newest first. The text is part of a name, a player's id, or an address or network."""
        lower, key = text.lower(), name_key(text)
        network = household(text) if by_address and as_network(text) else None
        found = (
            case
            for case in self
            if status in (None, case.status)
            and detector in (None, *case.detectors)
            and server in (None, case.server)
            and (
                lower in case.name.lower()
                or key == name_key(case.name)
                or text in case.player_ids
                or (network and holds(network, case.address))
            )
        )
        return sorted(found, key=lambda case: -case.id)

    def with_finding(
        self, finding: Finding, suspect: Suspect, now: float, predecessors: Iterable[str] = ()
    ) -> Case:
        """The case that the finding joins or opens. The book changes only with `put`.

        It also joins an open case of `predecessors`: visitors who may be this one under old names.
        """
        cases = self.cases_of(finding.player_id, suspect.address, suspect.name)
        theirs = (self.own_cases(player_id).get(finding.topic) for player_id in predecessors)
        inherited = (case for case in theirs if case and case.status == "open")
        if known := cases.get(finding.topic) or next(inherited, None):
            first, rest = (
                known.findings[:_FINDINGS_AT_EACH_END],
                known.findings[_FINDINGS_AT_EACH_END:],
            )
            return replace(known, findings=(*first, *rest[1 - _FINDINGS_AT_EACH_END :], finding))
        return Case(
            id=self.last_id + 1,
            player_id=finding.player_id,
            kind=finding.subject,
            detector=finding.detector,
            reason=finding.reason,
            opened_at=now,
            findings=(finding,),
            **vars(suspect),
        )

    def with_evidence(self) -> int:
        return sum(case.has_evidence for case in self)

    def spare_evidence(self, limit: int) -> list[Case]:
        """The dismissed cases whose evidence must go to come within the limit, oldest first."""
        spare = [case for case in self if case.status == "dismissed" and case.has_evidence]
        return spare[: max(0, self.with_evidence() - limit)]

    def most_crowded(self) -> Case | None:
        """The open case that can best do without its evidence, so that a flood displaces its own.

        It is the oldest of the commonest topic, from the provider and address with the most.
        """
        cases = [c for c in self if c.status == "open" and c.has_evidence and c.id != self.last_id]
        groupings: list[Callable[[Case], Hashable]] = [
            lambda case: case.topic,
            lambda case: provider(case.address),
            lambda case: case.address,
        ]
        for group_of in groupings:
            groups: dict[Hashable, list[Case]] = {}
            for case in cases:
                groups.setdefault(group_of(case), []).append(case)
            cases = max(groups.values(), key=len, default=[])
        return cases[0] if cases else None

    def own_cases(self, player_id: str) -> dict[str, Case]:
        """By topic."""
        own = self._by_player.get(player_id, {})
        return {topic: self.by_id[case_id] for topic, case_id in own.items()}

    def _last_decided(self, address: str, name: str) -> dict[str, Case]:
        """By topic: where two decisions on one address and name differ, the later holds."""
        there = (self.by_id[case_id] for case_id in self._decided.get(address, ()))
        in_order = sorted(there, key=lambda case: (case.decided_at or 0, case.id))
        return {case.topic: case for case in in_order if name_key(case.name) == name_key(name)}


def accused(case: Case, players: Mapping[str, Player]) -> Player:
    """Whom a kick from this case may remove: a connection that earned a finding in it.

    Where a person opened the case, it is the visitor whom they named.
    """
    # By connection and not by id, since a crash of the sidecar can give a connection a new id.
    earned = {finding.connection for finding in case.findings if finding.own}
    for player in players.values():
        if player.connected and player.connection in earned:
            return player
    ids = dict.fromkeys([case.player_id, *(finding.player_id for finding in case.findings)])
    present = [players[each] for each in ids if each in players and players[each].connected]
    if not present:
        raise Conflict("this player has left")
    if case.origin != "detector":
        return present[0]
    if not case.findings or case.findings[-1].connection == present[0].connection:
        raise Conflict("this player has not been flagged on their own play")
    if case.findings[-1].connection[0] != present[0].connection[0]:
        raise Conflict(
            "the game has restarted, and this player has not been flagged on their own play since"
        )
    raise Conflict(
        "somebody from this address has reconnected, but has not been flagged on their own play"
    )
