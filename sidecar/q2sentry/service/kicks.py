"""Sends a kick to the plugin, and believes only the plugin's answer."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from q2sentry.base.clock import Clock
from q2sentry.engine import Player
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.moderation.refusals import Conflict, Unconfirmed
from q2sentry.service.allowlist import AllowlistKeeper
from q2sentry.service.feed import Feed
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.wire import KickOutcome
from q2sentry.store.audit import Audit

RESULTS = ("kicked", "refused", "unconfirmed")

_VALID_S = 5.0
# Longer than a kick is valid, so that the plugin has said its last word by then.
_WAIT_S = 8.0
_RESEND_S = 0.25
_RETRY_S = 5.0

Action = Callable[[], Awaitable[None]]

_WHY_NOT: dict[int, str] = {
    KickOutcome.NOT_THERE: "they had already left",
    KickOutcome.EXPIRED: "the command ran out before the plugin could act; try again",
    KickOutcome.SERVER_BOT: "a bot inside the mod cannot be kicked",
    KickOutcome.STAYED: "the engine was told, but the player stayed",
}


@dataclass(frozen=True, eq=False)
class _Order:
    """A kick as it was asked for. The player may have moved on by the time of its outcome."""

    player: Player
    who: str
    actor: str
    case_id: int | None
    once_kicked: Action | None
    load_id: int
    command: wire.Kick
    answer: asyncio.Future[int]


class Kicker:
    def __init__(self, feed: Feed, allowlist: AllowlistKeeper, audit: Audit, clock: Clock) -> None:
        self.results: Counter[str] = Counter()
        self._feed = feed
        self._allowlist = allowlist
        self._audit = audit
        self._clock = clock
        self._awaited: dict[tuple[int, int], _Order] = {}
        self._overdue: list[_Order] = []
        self._under_way: dict[Player, asyncio.Task[None]] = {}
        self._retry_at: dict[Player, float] = {}
        feed.on_kick_result = self._answered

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

    async def kick(
        self,
        player: Player,
        actor: str,
        notice: str = "You were kicked.",
        case_id: int | None = None,
        once_kicked: Action | None = None,
    ) -> None:
        """Kicks the connection that they are on now. Raises unless the plugin confirms.

        `once_kicked` also runs if the confirmation comes after this has given up.
        """
        answer = asyncio.get_running_loop().create_future()
        command, load_id = self._command(player, notice), player.connection[0]
        order = _Order(player, str(player), actor, case_id, once_kicked, load_id, command, answer)
        if objection := self.objection(player):
            raise Conflict(await self._record_failure(order, "refused", objection))
        self._awaited[load_id, command.kick_id] = order
        silence = f"no answer within {_WAIT_S:g} s; the outcome is recorded if one comes"
        try:
            for _ in range(round(_WAIT_S / _RESEND_S)):
                self._feed.send(load_id, [command])
                if (await asyncio.wait([answer], timeout=_RESEND_S))[0]:
                    break
                if not player.server.running or player.server.game != load_id:
                    silence = "the game restarted just then, so they may be back; look again"
                    break
        except asyncio.CancelledError:
            self._overdue.append(order)
            raise
        if not answer.done():
            self._overdue.append(order)
            raise Unconfirmed(await self._record_failure(order, "unconfirmed", silence))
        if failure := await self._record_answer(order):
            raise Conflict(failure)

    def can_start(self, player: Player) -> bool:
        """Not while one is under way, nor just after one has failed."""
        resting = self._clock.now() < self._retry_at.get(player, 0)
        return not resting and player not in self._under_way and self.objection(player) is None

    def start(self, player: Player, kick: Action) -> None:
        """Runs a kick that nobody waits for, unless their connection has changed by then."""
        connection = player.connection

        async def attempt() -> None:
            try:
                if player.connection == connection:
                    await kick()
            except (Conflict, Unconfirmed):  # Already in the audit log.
                self._retry_at[player] = self._clock.now() + _RETRY_S
            finally:
                del self._under_way[player]

        self._under_way[player] = asyncio.create_task(attempt())

    async def settled(self, players: Collection[Player] | None = None) -> None:
        """Returns when the kicks started on them, or on anybody, are in the audit log."""
        under_way = self._under_way.items()
        if tasks := [task for player, task in under_way if players is None or player in players]:
            await asyncio.wait(tasks)

    async def follow_up(self) -> None:
        """A stalled game answers when it wakes, and an older plugin may still kick then."""
        self._retry_at = {player: at for player, at in self._retry_at.items() if player.connected}
        orders, self._overdue = self._overdue, []
        for order in orders:
            server = order.player.server
            if order.answer.done():
                await self._record_answer(order)
            elif order.player.forgotten or server.game != order.load_id:
                del self._awaited[order.load_id, order.command.kick_id]
            else:
                self._overdue.append(order)
                if server.up(self._clock.now()):
                    self._feed.send(order.load_id, [order.command])

    def _command(self, player: Player, notice: str) -> wire.Kick:
        server = player.server
        lifetime = round(_VALID_S * max(TICKS_PER_SECOND, server.ticks_per_second))
        last_valid_tick = min(server.tick + lifetime, 2**32 - 1)
        last_valid_ms = 0
        if server.heartbeat:  # Which may have been a second old when the server was last heard.
            valid_s = self._clock.now() - server.heard_at + 1 + _VALID_S
            last_valid_ms = (server.heartbeat.monotonic_ms + round(1000 * valid_s)) % 2**64
        # Random, because the plugin remembers the ids of an earlier run of the sidecar.
        kick_id = secrets.randbits(32) | 1
        target = (player.slot, player.connection[1])
        return wire.Kick(kick_id, *target, last_valid_tick, last_valid_ms, notice.encode())

    def _answered(self, load_id: int, result: wire.KickResult) -> None:
        order = self._awaited.get((load_id, result.kick_id))
        if order and not order.answer.done() and result.outcome != KickOutcome.NOT_NOW:
            order.answer.set_result(result.outcome)

    async def _record_answer(self, order: _Order) -> str | None:
        """Says why not, unless they were kicked."""
        del self._awaited[order.load_id, order.command.kick_id]
        if (outcome := order.answer.result()) != KickOutcome.KICKED:
            why_not = _WHY_NOT.get(outcome, f"the plugin answered with result {outcome}")
            return await self._record_failure(order, "refused", why_not)
        self.results["kicked"] += 1
        if order.once_kicked:
            await order.once_kicked()
        address = order.player.address
        await self._audit.note(order.actor, "kicked", order.who, address, order.case_id)
        return None

    async def _record_failure(self, order: _Order, result: str, why_not: str) -> str:
        self.results[result] += 1
        detail, address = f"{order.who}: {why_not}", order.player.address
        await self._audit.note(order.actor, f"kick {result}", detail, address, order.case_id)
        return f"kick {result} for {detail}"
