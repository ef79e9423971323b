"""Notices a scraper that is refused. To Prometheus that looks like a sidecar that is down."""

import contextlib
import logging
from collections.abc import Iterator
from typing import NamedTuple

from q2sentry.base.clock import Clock
from q2sentry.web.auth import Denied

log = logging.getLogger(__name__)

_STANDS_FOR_S = 300.0  # Longer than any useful scrape interval.
_MOST_CLIENTS = 64
_TRIES_OF_A_SCRAPER = 3  # Somebody who tries the address by hand gives up sooner.


class _Client(NamedTuple):
    address: str
    user_agent: str

    @property
    def is_prometheus(self) -> bool:
        return self.user_agent.startswith("Prometheus/")


class RefusedScrapes:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._refused: dict[_Client, tuple[int, float]] = {}  # How often, and when last.
        self._quiet_until = clock.now()

    @contextlib.contextmanager
    def noting(self, address: str, user_agent: str) -> Iterator[None]:
        """Wraps the check of a scrape's token. A client's problem ends when it gets through."""
        client, now = _Client(address, user_agent), self._clock.now()
        known = self.problem()
        tries, at = self._refused.pop(client, (0, now))
        try:
            yield
        except Denied:
            self._refused[client] = (tries + 1 if now - at < _STANDS_FOR_S else 1, now)
            if len(self._refused) > _MOST_CLIENTS:
                del self._refused[next(iter(self._refused))]
            if not known and now >= self._quiet_until and (problem := self.problem()):
                self._quiet_until = now + _STANDS_FOR_S
                log.warning("%s", problem)
            raise

    def problem(self) -> str | None:
        now = self._clock.now()
        for client, (tries, at) in reversed(self._refused.items()):
            if now - at < _STANDS_FOR_S and (client.is_prometheus or tries >= _TRIES_OF_A_SCRAPER):
                return (
                    f"scrapes of /metrics from {client.address} are refused, so the sidecar looks "
                    "down from there; copy read.token from the state directory to the job's "
                    "credentials_file"
                )
        return None
