"""Every case, and which of them a player's findings belong to."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from q2sentry.cases.case import Case
from q2sentry.cases.refusals import Conflict, NotFound
from q2sentry.engine import Finding, Player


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
        self._by_player: dict[str, dict[str, int]] = {}  # And then by detector.
        self._dismissed: dict[tuple[str, str], set[int]] = {}  # By address and name.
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
        for player_id in {case.player_id, *(finding.player_id for finding in case.findings)}:
            self._by_player.setdefault(player_id, {})[case.detector] = case.id
        if case.status == "dismissed" and case.address:
            self._dismissed.setdefault((case.address, case.name), set()).add(case.id)
        else:
            self._dismissed.get((case.address, case.name), set()).discard(case.id)

    def cases_of(self, player_id: str, address: str, name: str) -> dict[str, Case]:
        """By detector. A dismissal also covers later visitors with that address and name."""
        dismissals = (self.by_id[each] for each in sorted(self._dismissed.get((address, name), ())))
        own = self._by_player.get(player_id, {})
        return {case.detector: case for case in dismissals} | {
            detector: self.by_id[case_id] for detector, case_id in own.items()
        }

    def with_finding(self, finding: Finding, suspect: Suspect, now: float) -> Case:
        """The case that the finding joins or opens. The book changes only with `put`."""
        cases = self.cases_of(finding.player_id, suspect.address, suspect.name)
        if known := cases.get(finding.detector):
            return replace(known, findings=(*known.findings, finding))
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


def accused(case: Case, players: Mapping[str, Player]) -> Player:
    """Whom a kick from this case may remove: a connection that earned a finding in it."""
    ids = dict.fromkeys([case.player_id, *(finding.player_id for finding in case.findings)])
    present = [player for each in ids if (player := players.get(each)) and player.connected]
    if not present:
        raise Conflict("this player has left")
    for player in present:
        if any(finding.earned_by(player.connection) for finding in case.findings):
            return player
    raise Conflict(
        "somebody from this address has reconnected, but has not been flagged on their own play"
    )
