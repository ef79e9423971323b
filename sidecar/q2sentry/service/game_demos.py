"""Has a q2pro server record a demo when a case opens, and names the file in the case."""

import logging
import re
from dataclasses import dataclass

from q2sentry.base.clock import Clock
from q2sentry.engine import Engine
from q2sentry.moderation.case import Case
from q2sentry.service.casework import Casework
from q2sentry.service.feed import Feed
from q2sentry.sources.feed import wire

log = logging.getLogger(__name__)

_ASKS = 10  # One a second.
_FILE_NAME = re.compile(rb"q2sentry-case\d+-\d+\.mvd2")


@dataclass
class _Request:
    game: int
    record: wire.RecordDemo
    asks_left: int = _ASKS
    answer: bytes = b""


class GameDemos:
    def __init__(
        self, feed: Feed, engine: Engine, casework: Casework, seconds: int, clock: Clock
    ) -> None:
        self._feed = feed
        self._engine = engine
        self._casework = casework
        self._seconds = seconds
        self._clock = clock
        self._requests: dict[int, _Request] = {}
        feed.on_demo = self._answered
        if seconds:
            casework.on_opened.append(self._opened)

    async def each_second(self) -> None:
        for case_id, request in list(self._requests.items()):
            if request.asks_left:
                request.asks_left -= 1
                self._feed.send(request.game, [request.record])
                continue
            del self._requests[case_id]
            if _FILE_NAME.fullmatch(request.answer):
                await self._casework.name_demo(case_id, request.answer.decode())
            else:
                log.info(
                    "case %d gets no demo: that takes q2pro with `sv_mvd_enable 1`, on a server "
                    "where neither the mod nor an admin records",
                    case_id,
                )

    def _opened(self, case: Case) -> None:
        server = self._engine.servers.by_name.get(case.server)
        player = self._engine.roster.by_id.get(case.player_id)
        is_live = case.origin == "detector" or (player and player.connected)
        if server and is_live and not server.replay:
            record = wire.RecordDemo(case.id, int(self._clock.wall()) % 2**32, self._seconds)
            self._requests[case.id] = _Request(server.game, record)
            self._feed.send(server.game, [record])

    def _answered(self, game: int, demo: wire.Demo) -> None:
        request = self._requests.get(demo.case_id)
        if request and request.game == game and request.asks_left:
            request.asks_left, request.answer = 0, demo.file_name
