"""Posts cases and actions to a Discord webhook. Nothing else ever waits for Discord."""

import asyncio
import contextlib
import logging
import re
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp

from q2sentry import __version__
from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import printable
from q2sentry.engine import Player, Server
from q2sentry.moderation.case import Case
from q2sentry.moderation.privacy import signer, without_addresses
from q2sentry.store import notices
from q2sentry.store.audit import BY_A_BAN, AuditEntry
from q2sentry.store.cases import load_book
from q2sentry.store.database import Database, StorageError
from q2sentry.store.notices import OPENED, Notice

log = logging.getLogger(__name__)

_LONGEST_MESSAGE = 2000
_LONGEST_REASON = 500
_MOST_WAITING = 500
_TIMEOUT_S = 10.0
_PAUSES_S = (2.0, 10.0, 60.0, 300.0)  # Between tries. The last repeats.
_LONGEST_WAIT_S = 3600.0
_MOST_REFUSALS = 4  # Of a message for what it holds. It is then dropped, to let the rest through.
_LATE_S = 300.0  # A notice that is older says when it was.
_STALE_S = 7 * 86_400.0  # A notice without a case holds names too, so it is not kept for ever.
# The audit log's actions that are posted, and the page to link to where there is no case.
_POSTED = {
    **dict.fromkeys(("confirmed", "dismissed", "reopened", "kicked"), "/"),
    **dict.fromkeys(("banned", "unbanned", "imported bans"), "/bans"),
    **dict.fromkeys(("halted automatic kicking", "resumed automatic kicking"), "/"),
    **dict.fromkeys(("would have kicked", "would have halted"), "/kicking"),
}
_CORRECT_IT = "correct discord_webhook, and restart the sidecar"
_TRY_IT = "`q2sentry doctor --test-webhook` tries it"
_SERVER = re.compile(r"""\b(on |server )([`'"])(.+?)\2""")
_NO_PREVIEWS = 1 << 2
# Discord may block any other form. It asks for a home page, and the project has none.
_USER_AGENT = f"DiscordBot (https://q2sentry.invalid, {__version__})"


class Undelivered(Q2SentryError):
    def __init__(self, cause: str, status: int = 0, retry_after_s: float | None = None) -> None:
        super().__init__(f"the Discord webhook {cause}")
        self.retry_after_s = retry_after_s
        self.gone = status == 404  # Discord forbids asking again.
        self.blames_the_url = status in (401, 404) or 300 <= status < 400
        self.blames_the_message = status in (400, 413)


async def post(url: str, text: str) -> None:
    """No error holds the URL, which is a secret."""
    body = {"content": text, "allowed_mentions": {"parse": []}, "flags": _NO_PREVIEWS}
    # A copied URL names no version, and the default one counts `retry_after` in milliseconds.
    url = re.sub(r"/api(/v\d+)?/webhooks/", "/api/v10/webhooks/", url, count=1)
    timeout, headers = aiohttp.ClientTimeout(_TIMEOUT_S), {"User-Agent": _USER_AGENT}
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, headers=headers) as session,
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


@dataclass
class _Waiting:
    line: str
    stored: bool  # Its case has been seen in the database. On a full disk it is only in memory.


class Discord:
    """A notice waits in the database until Discord has taken it. A crash just then repeats it."""

    def __init__(
        self, url: str, database: Database, clock: Clock, servers: Iterable[Server] = ()
    ) -> None:
        self.pages_at = ""  # Known once the socket is bound.
        self.problem: str | None = None
        self.dropped = 0
        self._url = url
        self._servers = servers
        self._database = database
        self._clock = clock
        self._waiting: dict[Notice, _Waiting] = {}
        self._newest_case = 0
        self._news = asyncio.Event()
        self._saving: set[asyncio.Task[None]] = set()

    def load(self, database: sqlite3.Connection) -> None:
        notices.add_with_each_case(database)
        if unsent := notices.load(database):
            cases = load_book(database).by_id
            self._newest_case = max(notice.case_id or 0 for notice in unsent)
            for notice in unsent:
                if notice.case_id is None or notice.case_id in cases:
                    self._queue(notice, notice.text or _opening(cases[notice.case_id or 0]))

    async def save(self) -> None:
        """Also forgets the notices whose case has been erased."""
        stale = self._clock.cautious_wall() - _STALE_S
        for notice in [n for n in self._waiting if n.case_id is None and n.at < stale]:
            del self._waiting[notice]
            self.dropped += 1
        waiting, newest = list(self._waiting), self._newest_case
        try:
            kept = await self._database.write(lambda db: notices.keep_only(db, waiting, newest))
        except StorageError:  # The database reports it, and posting goes on from memory.
            return
        for notice in self._waiting.keys() & waiting:
            if notice in kept:
                self._waiting[notice].stored = True
            elif self._waiting[notice].stored:
                del self._waiting[notice]

    def case_opened(self, case: Case) -> None:
        self._queue(Notice(case.opened_at, case.id, OPENED), _opening(case))
        self._news.set()

    def came_back(self, player: Player, case: Case) -> None:
        who = _who(player.name, player.server.name)
        known = f"has the name and address of a confirmed case ({case.detector})"
        text = f"**Back again:** {who} {known}."
        self._tell(text, case.id)

    def noticed(self, player: Player, title: str, said: str) -> None:
        """`title` and `said` are our own words, with nothing that a player wrote."""
        who = _who(player.name, player.server.name)
        self._tell(f"**{title}:** {who} {said}\n/players/{player.id}")

    def acted(self, entry: AuditEntry) -> None:
        # A ban is told once, and not again each time that it removes somebody.
        if entry.action in _POSTED and entry.actor != BY_A_BAN:
            detail = _inert(without_addresses(entry.detail)[:_LONGEST_REASON])
            actor = _inert(without_addresses(signer(entry.actor)))
            path = f"/cases/{entry.case_id}" if entry.case_id else _POSTED[entry.action]
            self._tell(f"**{entry.action.capitalize()}:** {detail}, by {actor}\n{path}")

    def erase(self, scrub: Callable[[str], str]) -> None:
        """So that neither a later save nor a post brings an erased name back."""
        self._waiting = {
            notice._replace(text=scrub(notice.text)): _Waiting(scrub(each.line), each.stored)
            for notice, each in self._waiting.items()
        }

    async def run(self) -> None:
        if self._waiting:  # From before the start. Retention gets to erase its cases first.
            await asyncio.sleep(_PAUSES_S[0])
        failures = refusals = 0
        while True:
            self._news.clear()
            await self.save()
            if not (lines := self._next_message()):
                await self._news.wait()
                continue
            try:
                await post(self._url, "\n".join(lines.values()))
                self.problem = None
            except Undelivered as error:
                if error.retry_after_s is None:
                    self._report(f"{error}; {_CORRECT_IT if error.blames_the_url else _TRY_IT}")
                if error.gone:
                    return
                refusals += error.blames_the_message
                if refusals < _MOST_REFUSALS:
                    pause_s = error.retry_after_s or _PAUSES_S[min(failures, len(_PAUSES_S) - 1)]
                    failures += 1
                    await asyncio.sleep(max(0.1, min(_LONGEST_WAIT_S, pause_s)))
                    continue
                self.dropped += len(lines)
            failures = refusals = 0
            for notice in lines:
                self._waiting.pop(notice, None)

    def _tell(self, text: str, case_id: int | None = None) -> None:
        self._queue(Notice(self._clock.wall(), case_id, text), text)
        self._news.set()
        # At once, since `run` may be in a long pause.
        self._saving.add(task := asyncio.create_task(self.save()))
        task.add_done_callback(self._saving.discard)

    def _queue(self, notice: Notice, line: str) -> None:
        self._newest_case = max(self._newest_case, notice.case_id or 0)
        if len(self._waiting) >= _MOST_WAITING:
            self.dropped += 1
        else:
            self._waiting[notice] = _Waiting(line, stored=self._database.problem is None)

    def _under_hostnames(self, line: str) -> str:
        """Only when posting, since after a restart no `hostname` is known at first."""
        named = (server for server in self._servers if server.hostname)
        hostnames = {server.name: _inert(server.hostname)[1:-1] for server in named}
        return _SERVER.sub(lambda at: at[1] + at[2] + hostnames.get(at[3], at[3]) + at[2], line)

    def _next_message(self) -> dict[Notice, str]:
        """As many as fit, so that a wave of cases costs few requests."""
        lines, room = {}, _LONGEST_MESSAGE + 1
        for notice, waiting in self._waiting.items():
            late = self._clock.wall() - notice.at > _LATE_S
            when = f" ({datetime.fromtimestamp(notice.at, UTC):%Y-%m-%d %H:%M} UTC)" if late else ""
            text, _, path = waiting.line.partition("\n")
            link = self.pages_at + (path or f"/cases/{notice.case_id}")
            line = f"{self._under_hostnames(text)}{when}\n{link}"[:_LONGEST_MESSAGE]
            if (room := room - len(line) - 1) < 0:
                break
            lines[notice] = line
        return lines

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s", problem)
        self.problem = problem


def _opening(case: Case) -> str:
    who, reason = _who(case.name, case.server), _inert(case.reason[:_LONGEST_REASON])
    return f"**Case {case.id}** ({case.detector}): {who}: {reason}"


def _who(name: str, server: str) -> str:
    return f"{_inert(name)} on {_inert(server)}" if server else f"{_inert(name)} in a demo"


def _inert(text: str) -> str:
    """In a code span Discord shows no markup, link, emoji or mention. Only a backtick ends one."""
    text = re.sub(r"[`\\]", lambda match: {"`": "'", "\\": "\u29f5"}[match[0]], printable(text))
    return f"`{text.strip() or '(blank)'}`"
