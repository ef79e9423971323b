"""The loop over the detectors: shows them play, and turns their claims into findings."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Claim, Detector, Play
from q2sentry.engine.finding import Finding
from q2sentry.engine.observer import Observer
from q2sentry.engine.roster import Player, Roster
from q2sentry.engine.supervisor import Supervisor
from q2sentry.events import TICKS_PER_SECOND, State
from q2sentry.evidence.sequels import BORNE_OUT, UNSUPPORTED, Sequel, withdrawn
from q2sentry.ratings import Rater

_FINDINGS_LISTED = 100  # For each visitor. Their cases keep them all.
_FOLLOW_UP_TICKS = 10 * TICKS_PER_SECOND


class Panel:
    def __init__(
        self,
        detectors: Iterable[Supervisor],
        roster: Roster,
        live_ticks: NDArray[np.int64],
        observers: Sequence[Observer],
    ) -> None:
        self._by_name = {each.name: each for each in detectors}
        # For what cannot wait until a large batch is over. It must leave the engine alone.
        self.before_each: Callable[[], object] = lambda: None
        self._roster = roster
        self._live_ticks = live_ticks
        self._observers = observers
        # The rows with a standing finding, and the live tick of their next follow-up.
        self._due: dict[int, int] = {}
        self._sequels: dict[int, dict[str, Sequel]] = {}  # By row, and then by finding's id.

    def __iter__(self) -> Iterator[Supervisor]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Supervisor:
        return self._by_name[name]

    @property
    def problem(self) -> str | None:
        """Which detectors have failed. It lasts until a restart."""
        return "; ".join(each.problem for each in self if each.problem) or None

    @property
    def raters(self) -> list[Rater]:
        """Whoever drives the engine runs their fits, which are too slow for the loop."""
        return [each.detector.rater for each in self if each.detector.rater is not None]

    def swap_model(self, name: str, model: object) -> None:
        self[name].swap_model(model)

    def sequels(self, player: Player) -> dict[str, Sequel]:
        """What later play has made of their findings, by id."""
        return self._sequels.setdefault(player.row, {})

    def open(self, row: int) -> None:
        self._due.pop(row, None)
        self._sequels.pop(row, None)
        for detector in self:
            detector.open(row)

    def resume(self, player: Player) -> None:
        for detector in self:
            detector.resume(player.row)
        self.review(player)

    def forget_server(self, server: str) -> None:
        for detector in self:
            detector.forget_server(server)

    def show(self, play: Play) -> None:
        changed: list[tuple[Player, Supervisor]] = []
        failed: list[type[Detector]] = []
        # Every detector first, so that a finding's evidence shows all of them at one moment.
        for each in self:
            self.before_each()
            rows = None if each.detector.builds_on in failed else each.observe(play)
            if rows is None:
                failed.append(type(each.detector))
                rows = play.everybody()  # It may have made claims before it failed.
                each.missed.update(rows)
            changed += [(self._roster.by_row[row], each) for row in rows]
        self._review(changed, play)
        live_ticks = self._live_ticks.data  # Far quicker to index than the array.
        for row in [row for row, due in self._due.items() if live_ticks[row] >= due]:
            self.follow_up(self._roster.by_row[row])

    def review(self, player: Player) -> None:
        """Brings the findings into line with claims that changed outside of play."""
        self._review([(player, detector) for detector in self], None)

    def follow_up(self, player: Player) -> None:
        """Records what the play since says of each standing finding. The latest word holds."""
        self._due.pop(player.row, None)
        sequels = self.sequels(player)
        for name in dict.fromkeys(finding.detector for finding in player.standing):
            findings = [each for each in player.standing if each.detector == name]
            if doubt := self[name].doubt(player.row):
                self._note(player, findings, Sequel("lapsed", doubt))
            elif all(sequels.get(each.id) == BORNE_OUT for each in findings):
                continue  # Later evidence is slow to gather.
            elif self[name].later_evidence(player.row):
                self._note(player, findings, BORNE_OUT)
        self._schedule(player)

    def _schedule(self, player: Player) -> None:
        if player.standing:
            periods = int(self._live_ticks[player.row]) // _FOLLOW_UP_TICKS
            self._due.setdefault(player.row, (periods + 1) * _FOLLOW_UP_TICKS)

    def _note(self, player: Player, findings: Iterable[Finding], sequel: Sequel) -> None:
        for finding in findings:
            if self.sequels(player).get(finding.id) != sequel:
                self.sequels(player)[finding.id] = sequel
                for observer in self._observers:
                    observer.followed_up(player, finding, sequel)

    def _review(self, changed: Sequence[tuple[Player, Supervisor]], play: Play | None) -> None:
        new = [
            (player, self._finding(player, detector, claim, play))
            for player, detector in dict.fromkeys(changed)
            for claim in self._settle_claims(player, detector, in_play=play is not None)
        ]
        # In the order of play, so that it does not depend on where the batches were cut.
        for player, finding in sorted(new, key=lambda each: each[1].tick):
            player.findings = (*player.findings[1 - _FINDINGS_LISTED :], finding)
            sequels = self.sequels(player)
            for unlisted in sequels.keys() - {e.id for e in (*player.findings, *player.standing)}:
                del sequels[unlisted]
            player.standing.append(finding)
            for observer in self._observers:
                observer.found(player, finding)
        for player, _ in changed:
            self._schedule(player)

    def _settle_claims(
        self, player: Player, detector: Supervisor, *, in_play: bool
    ) -> Iterable[Claim]:
        """Lets the findings lapse whose claims are gone, and returns the claims that are new."""
        if (claims := detector.claims(player.row)) is None:
            return ()
        own = [each for each in player.standing if each.detector == detector.name]
        ended = [finding for finding in own if claims.pop(finding.check, None) is None]
        for finding in ended:
            player.standing.remove(finding)
            for observer in self._observers:
                observer.lapsed(player, finding)
            # A reconnect ends a claim too, and so may a new one. Neither speaks for the player.
            if in_play and not claims:
                self._withdraw(player, finding)
        return claims.values()

    def _withdraw(self, player: Player, finding: Finding) -> None:
        live_s = int(self._live_ticks[player.row]) / TICKS_PER_SECOND
        self._note(player, [finding], withdrawn(live_s - finding.live_s))
        # The others on its topic may only be slower to end, so they must be borne out afresh.
        others = [each for each in player.standing if each.topic == finding.topic]
        self._note(player, [e for e in others if self._can_bear_out(e.detector)], UNSUPPORTED)

    def _can_bear_out(self, name: str) -> bool:
        return type(self[name].detector).later_evidence is not Detector.later_evidence

    def _finding(
        self, player: Player, detector: Supervisor, claim: Claim, play: Play | None
    ) -> Finding:
        live_ticks = int(self._live_ticks[player.row])
        if play:  # As of the claim's own tick, wherever the batch happens to end.
            later = (play.rows == player.row) & (play.ticks > claim.tick)
            live_ticks -= int((play.samples["state"][later] == State.PLAYING).sum())
        return Finding(
            id=secrets.token_hex(8),
            player_id=player.id,
            connection=player.connection,
            detector=detector.name,
            subject=detector.subject,
            live_s=live_ticks / TICKS_PER_SECOND,
            **vars(claim),
        )
