"""Sends a kick to the plugin, and believes only the plugin's answer."""

import asyncio
import secrets
from collections import Counter

from q2sentry.cases.access import Allowlist, Bans
from q2sentry.cases.audit import Audit
from q2sentry.cases.refusals import Conflict, Unconfirmed
from q2sentry.clock import Clock
from q2sentry.engine.pipeline import Observer, Pipeline
from q2sentry.engine.roster import Player
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.wire import KickOutcome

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


class Kicker(Observer):
    def __init__(
        self, pipeline: Pipeline, allowlist: Allowlist, bans: Bans, audit: Audit, clock: Clock
    ) -> None:
        self.results: Counter[str] = Counter()
        self._pipeline = pipeline
        self._allowlist = allowlist
        self._bans = bans
        self._audit = audit
        self._clock = clock
        self._awaited: dict[tuple[int, int], asyncio.Future[int]] = {}

    def objection(self, player: Player) -> str | None:
        if not player.connected:
            return "they have left"
        if player.server_bot:
            return _WHY_NOT[KickOutcome.SERVER_BOT]
        if self._allowlist.covers(player.address):
            return "their address is on the allowlist"
        if not player.server.up(self._clock.now()):
            return "their server's plugin is silent"
        return None

    async def kick(self, player: Player, actor: str, ban_minutes: float = 0) -> None:
        """Returns once the plugin has confirmed, and raises otherwise."""
        who, address, case_id = str(player), player.address, player.case_id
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
        if ban_minutes and address:
            await self._bans.add(address, ban_minutes, actor, case_id)
        await self._audit.note(actor, "kicked", who, address, case_id)

    def kick_answered(self, load_id: int, result: wire.KickResult) -> None:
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
                self._pipeline.send(load_id, [command])
                await asyncio.wait([answer], timeout=_RESEND_S)
                if answer.done():
                    return int(answer.result())
            return None
        finally:
            del self._awaited[load_id, command.kick_id]
