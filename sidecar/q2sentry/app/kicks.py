"""Sends a kick to the plugin, and believes only the plugin's answer."""

import asyncio
import secrets
from collections import Counter

from q2sentry.app.access import Access
from q2sentry.app.feed import Feed
from q2sentry.cases.refusals import Conflict, Unconfirmed
from q2sentry.clock import Clock
from q2sentry.engine import Engine, Player
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.wire import KickOutcome
from q2sentry.store.audit import Audit

RESULTS = ("kicked", "refused", "unconfirmed")

_VALID_S = 5.0
# Longer than a kick is valid, so that the plugin has said its last word by then.
_WAIT_S = 8.0
_RESEND_S = 0.25

_WHY_NOT: dict[int, str] = {
    KickOutcome.NOT_THERE: "they had already left",
    KickOutcome.EXPIRED: "the command ran out before the plugin could act; try again",
    KickOutcome.SERVER_BOT: "a bot inside the mod cannot be kicked",
    KickOutcome.STAYED: "the engine was told, but the player stayed",
}


class Kicker:
    def __init__(
        self, feed: Feed, engine: Engine, access: Access, audit: Audit, clock: Clock
    ) -> None:
        self.results: Counter[str] = Counter()
        self._feed = feed
        self._engine = engine
        self._access = access
        self._audit = audit
        self._clock = clock
        self._awaited: dict[tuple[int, int], asyncio.Future[int]] = {}
        feed.on_kick_result = self._answered

    def objection(self, player: Player) -> str | None:
        if not player.connected:
            return "they have left"
        if player.server_bot:
            return _WHY_NOT[KickOutcome.SERVER_BOT]
        if self._access.allowlist.covers(player.address):
            return "their address is on the allowlist"
        if not player.server.up(self._clock.now()):
            return "their server's plugin is silent"
        return None

    async def kick(
        self, player: Player, actor: str, ban_minutes: float = 0, case_id: int | None = None
    ) -> None:
        """Kicks the connection that they are on now. Raises unless the plugin confirms."""
        who, address = str(player), player.address
        banning = ban_minutes and address
        ban = self._access.draft_ban(player, self._engine.roster, ban_minutes) if banning else None
        result, why_not = "refused", self.objection(player)
        if why_not is None:
            outcome = await self._command(player)
            if outcome is None:
                result, why_not = "unconfirmed", f"no confirmation within {_WAIT_S:g} s"
            elif outcome == KickOutcome.KICKED:
                result = "kicked"
            else:
                why_not = _WHY_NOT.get(outcome, f"the plugin answered with result {outcome}")
        self.results[result] += 1
        if why_not:
            await self._audit.note(actor, f"kick {result}", f"{who}: {why_not}", address, case_id)
            error = Unconfirmed if result == "unconfirmed" else Conflict
            raise error(f"kick {result} for {who}: {why_not}")
        if ban:
            await self._access.ban(ban, ban_minutes, actor, case_id)
        await self._audit.note(actor, "kicked", who, address, case_id)

    def _answered(self, load_id: int, result: wire.KickResult) -> None:
        answer = self._awaited.get((load_id, result.kick_id))
        if answer and not answer.done() and result.outcome != KickOutcome.NOT_NOW:
            answer.set_result(result.outcome)

    async def _command(self, player: Player) -> int | None:
        load_id, connection = player.connection
        server = player.server
        lifetime = round(_VALID_S * max(TICKS_PER_SECOND, server.ticks_per_second))
        last_valid_tick = min(server.tick + lifetime, 2**32 - 1)
        # Random, because the plugin remembers the ids of an earlier run of the sidecar.
        command = wire.Kick(secrets.randbits(32) | 1, player.slot, connection, last_valid_tick)
        answer = asyncio.get_running_loop().create_future()
        self._awaited[load_id, command.kick_id] = answer
        try:
            for _ in range(round(_WAIT_S / _RESEND_S)):
                self._feed.send(load_id, [command])
                await asyncio.wait([answer], timeout=_RESEND_S)
                if answer.done():
                    return int(answer.result())
            return None
        finally:
            del self._awaited[load_id, command.kick_id]
