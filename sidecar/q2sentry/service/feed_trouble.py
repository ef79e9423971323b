"""Says in words what is wrong with the feed, so that seeing nothing never looks like health."""

import logging

from q2sentry.engine import Engine
from q2sentry.service.blindness import ADVICE, Blindness
from q2sentry.service.feed import Feed
from q2sentry.sources.feed.envelope import Drop

log = logging.getLogger(__name__)

_STANDS_FOR_S = 60.0
_HIGH_LOSS = 0.1

_ADVICE = {
    Drop.FORGED: "datagrams from {host} are signed with the wrong key; "
    "run `q2sentry plugin install` there with this sidecar's key",
    Drop.WRONG_VERSION: "datagrams from {host} are in a wire version that this sidecar cannot "
    "read; upgrade the sidecar",
    Drop.TOO_MANY_SERVERS: "a server at {host} is refused: the limit on servers is reached; "
    "raise limits.servers",
    Drop.QUEUE_FULL: "overload: the queue is full, and datagrams are dropped",
    Drop.KERNEL: "overload: the kernel is dropping datagrams; raise net.core.rmem_max",
}
_WAKE_IT = "start it with the plugin installed, and type `sv q2sentry` on its console"
_NO_ROOM = "players are refused: the limit on players is reached; raise limits.players"
_NO_CONTEXTS = "hits go unrated: the limit on hit contexts is reached; raise limits.hit_contexts"


class FeedTrouble:
    def __init__(self, feed: Feed, engine: Engine, blindness: Blindness) -> None:
        self._blindness = blindness
        self._feed = feed
        self._engine = engine
        self._counts: dict[str, int] = {}
        self._recent: dict[str, tuple[float, str]] = {}
        self._silent: set[str] = set()

    def look(self, now: float, evicted_hit_contexts: int) -> None:
        """Logs each kind of trouble once for as long as it lasts."""
        for reason, advice in _ADVICE.items():
            message = advice.format(host=self._feed.dropped_from(reason))
            self._count(reason, self._feed.dropped(reason), message, now)
        self._count("players", self._engine.dropped["players"], _NO_ROOM, now)
        self._count("hit contexts", evicted_hit_contexts, _NO_CONTEXTS, now)
        self._recent = {k: v for k, v in self._recent.items() if now - v[0] < _STANDS_FOR_S}
        silent = {s.name for s in self._engine.servers if s.running and not s.up(now)}
        for name in silent - self._silent:
            log.warning("server %r has gone silent", name)
        self._silent = silent

    def problems(self, now: float) -> list[str]:
        problems = [message for _, message in self._recent.values()]
        servers = [s for s in self._engine.servers if s.up(now) or not s.replay]
        if not servers:
            problems.append(f"no game server is feeding this sidecar; {_WAKE_IT}")
        for server in servers:
            if not server.up(now):
                silent_s = now - server.heard_at
                problems.append(
                    f"server {server.name!r} has been silent for {silent_s:.0f} s; {_WAKE_IT}"
                )
            elif not server.observing:
                problems.append(
                    f"server {server.name!r} runs a mod that the plugin cannot read, "
                    "so nobody there is watched; docs/install.md lists the mods that work"
                )
            elif server.recent_loss > _HIGH_LOSS:
                problems.append(
                    f"server {server.name!r} loses {server.recent_loss:.0%} of its feed; "
                    "run the sidecar on its host"
                )
            if server.up(now):
                causes = self._blindness.causes(server)
                problems += [f"server {server.name!r} {ADVICE[cause]}" for cause in causes]
        return problems

    def _count(self, kind: str, count: int, message: str, now: float) -> None:
        if count > self._counts.get(kind, 0):
            if kind not in self._recent:
                log.warning("%s", message)
            self._counts[kind], self._recent[kind] = count, (now, message)
