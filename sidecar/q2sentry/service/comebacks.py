"""Notices the player of a confirmed case coming back. That alerts, and never leads to a kick."""

import logging
from collections.abc import Callable

from q2sentry.base.clock import Clock
from q2sentry.engine import Arrival, Engine, Observer, Player
from q2sentry.moderation.case import Case
from q2sentry.service.casework import Casework

log = logging.getLogger(__name__)


class Comebacks(Observer):
    def __init__(self, engine: Engine, casework: Casework, clock: Clock) -> None:
        self.on_comeback: Callable[[Player, Case], None] = lambda *_: None
        self._engine = engine
        self._casework = casework
        self._clock = clock
        self._told: set[Player] = set()
        self._connected_at: dict[Player, float] = {}

    def case_of(self, player: Player) -> Case | None:
        """The confirmed case that they are back from."""
        case = self._casework.book.confirmed_for(player.id, player.address, player.name)
        if case is None or any(each.connection == player.connection for each in case.findings):
            return None
        if case.player_id != player.id:
            return case
        # A case that a person opened names no connection, but knows when it was opened.
        is_back = case.origin == "detector" or self._connected_at.get(player, 0) > case.opened_at
        return case if is_back and player.visits > 1 else None

    def alert(self, player: Player) -> Case | None:
        """It ends when the same detectors clear their play: this may be somebody else there."""
        if not player.connected or not (case := self.case_of(player)):
            return None
        # No detector can clear what a person has accused them of.
        cleared = case.origin != "hand" and all(
            detector.examine(player.row).state == "clear"
            for detector in self._engine.detectors
            if detector.name in case.detectors
        )
        return None if cleared else case

    def alerts(self) -> list[tuple[Player, Case]]:
        book = self._casework.book
        possible = (p for p in self._engine.roster if book.has_decisions_at(p.address))
        return [(player, case) for player in possible if (case := self.alert(player))]

    def entered(self, player: Player, arrival: Arrival) -> None:
        if arrival is not Arrival.HEARD_AGAIN:
            self._connected_at[player] = self._clock.wall()
            self.renamed(player)

    def renamed(self, player: Player) -> None:
        if player not in self._told and (case := self.case_of(player)):
            self._told.add(player)
            log.warning("%s, of confirmed case %d, is back", player, case.id)
            self.on_comeback(player, case)

    def forgotten(self, player: Player) -> None:
        self._told.discard(player)
        self._connected_at.pop(player, None)
