"""Posts new cases to a Discord webhook. Whatever Discord does, nothing else waits for it."""

import asyncio
import contextlib
import logging
import re
import sqlite3
from collections import deque

import aiohttp

from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import printable
from q2sentry.engine import Player
from q2sentry.moderation.case import Case
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_LONGEST_MESSAGE = 2000
_LONGEST_REASON = 500
_MOST_WAITING = 500
_TIMEOUT_S = 10.0
_PAUSES_S = (2.0, 10.0, 60.0, 300.0)  # Between tries. The last repeats.
_LONGEST_WAIT_S = 3600.0
_NO_PREVIEWS = 1 << 2


class Undelivered(Q2SentryError):
    def __init__(self, cause: str, status: int = 0, retry_after_s: float | None = None) -> None:
        super().__init__(f"the Discord webhook {cause}")
        self.retry_after_s = retry_after_s
        self.gone = status in (401, 403, 404) or 300 <= status < 400
        self.worth_repeating = status in (0, 408, 429) or status >= 500


async def post(url: str, text: str) -> None:
    """No error holds the URL, which is a secret."""
    body = {"content": text, "allowed_mentions": {"parse": []}, "flags": _NO_PREVIEWS}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_S)) as session,
            # Without `wait`, Discord reports success for a message that it did not save.
            session.post(url, params={"wait": "true"}, json=body, allow_redirects=False) as answer,
        ):
            if answer.status == 429:
                raise Undelivered("is rate limited", 429, await _retry_after_s(answer))
            if not 200 <= answer.status < 300:
                raise Undelivered(f"answered with status {answer.status}", answer.status)
    except aiohttp.ClientSSLError:
        raise Undelivered("has no TLS certificate that this machine trusts") from None
    except aiohttp.ClientConnectorError as error:
        raise Undelivered(f"cannot be reached ({error.os_error.strerror})") from None
    except TimeoutError:
        raise Undelivered(f"gave no answer within {_TIMEOUT_S:g} s") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise Undelivered(f"failed ({type(error).__name__})") from None


async def _retry_after_s(answer: aiohttp.ClientResponse) -> float | None:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return float((await answer.json(content_type=None))["retry_after"])
    with contextlib.suppress(ValueError, LookupError):
        return float(answer.headers["Retry-After"])
    return None


class Discord:
    def __init__(self, url: str, database: Database, clock: Clock) -> None:
        self.pages_at = ""  # Known once the socket is bound.
        self.problem: str | None = None
        self.dropped = 0
        self._url = url
        self._waiting: deque[str] = deque()
        self._news = asyncio.Event()

    def load(self, database: sqlite3.Connection) -> None:
        pass

    async def save(self) -> None:
        pass

    def case_opened(self, case: Case) -> None:
        who, reason = _who(case.name, case.server), _inert(case.reason[:_LONGEST_REASON])
        self._queue(f"**Case {case.id}** ({case.detector}): {who}: {reason}", case)

    def came_back(self, player: Player, case: Case) -> None:
        who = _who(player.name, player.server.name)
        self._queue(f"**Back again:** {who} has the name and address of a confirmed case.", case)

    async def run(self) -> None:
        failures = 0
        while True:
            await self._news.wait()
            lines = self._next_message()
            try:
                await post(self._url, "\n".join(lines))
                self.problem = None
            except Undelivered as error:
                if error.gone:
                    self._report(f"{error}; correct discord_webhook, and restart the sidecar")
                    return
                if error.retry_after_s is None:
                    self._report(f"{error}; `q2sentry doctor --test-webhook` tries it")
                if error.worth_repeating:
                    pause_s = _PAUSES_S[min(failures, len(_PAUSES_S) - 1)]
                    failures += 1
                    await asyncio.sleep(
                        max(0.1, min(_LONGEST_WAIT_S, error.retry_after_s or pause_s))
                    )
                    continue
                self.dropped += len(lines)
            failures = 0
            for _ in lines:
                self._waiting.popleft()
            if not self._waiting:
                self._news.clear()

    def _queue(self, text: str, case: Case) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self.dropped += 1
            return
        self._waiting.append(f"{text}\n{self.pages_at}/cases/{case.id}"[:_LONGEST_MESSAGE])
        self._news.set()

    def _next_message(self) -> list[str]:
        """As many as fit, so that a wave of cases costs few requests."""
        lines, room = [], _LONGEST_MESSAGE + 1
        for line in self._waiting:
            if (room := room - len(line) - 1) < 0:
                break
            lines.append(line)
        return lines

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s", problem)
        self.problem = problem


def _who(name: str, server: str) -> str:
    return f"{_inert(name)} on {_inert(server)}"


def _inert(text: str) -> str:
    """In a code span Discord shows no markup, link, emoji or mention. Only a backtick ends one."""
    text = re.sub(r"[`\\]", lambda match: {"`": "'", "\\": "\u29f5"}[match[0]], printable(text))
    return f"`{text.strip() or '(blank)'}`"
