"""Makes and removes accounts, each change saved and put in the audit log."""

import asyncio
import contextlib
import os
import re
import secrets
import sqlite3
from collections.abc import AsyncIterator, Iterator
from functools import partial

from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import SECRET_BYTES, StateDir
from q2sentry.moderation.accounts import Account, Role, checked_name, folded, hash_of
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service import instance
from q2sentry.store import accounts as stored
from q2sentry.store.audit import Audit
from q2sentry.store.database import Database

MAX_ACCOUNTS = 200


class Accounts:
    def __init__(self, audit: Audit, clock: Clock) -> None:
        self._audit = audit
        self._clock = clock
        self._by_hash: dict[str, Account] = {}
        self._changing = asyncio.Lock()

    def __iter__(self) -> Iterator[Account]:
        return iter(sorted(self._by_hash.values(), key=lambda account: folded(account.name)))

    def load(self, database: sqlite3.Connection) -> None:
        self._by_hash = {account.token_hash: account for account in stored.load(database)}

    def with_token(self, token: str) -> Account | None:
        return self._by_hash.get(hash_of(token))

    def with_id(self, account_id: str) -> Account | None:
        return next((each for each in self._by_hash.values() if each.id == account_id), None)

    def any_named_in(self, text: str) -> bool:
        words = (rf"(?<!\w){re.escape(folded(each.name))}(?!\w)" for each in self)
        return any(re.search(word, folded(text)) for word in words)

    async def add(self, name: str, role: Role, actor: str) -> tuple[Account, str]:
        """Also returns the token, of which only the hash is kept."""
        name, token = checked_name(name), secrets.token_hex(SECRET_BYTES)
        async with self._changing:
            if known := self._named(name):
                raise Conflict(
                    f"{known.name!r} already has an account, as {known.role}. "
                    "For a new token or another role, remove it and add it again."
                )
            if len(self._by_hash) >= MAX_ACCOUNTS:
                raise Conflict(f"there is room for {MAX_ACCOUNTS} accounts; remove some")
            account = Account(name, role, hash_of(token), self._clock.wall(), actor)
            entry = self._audit.entry(actor, "added account", f"{name}, as {role}")
            await self._audit.commit((partial(stored.save, account=account), entry))
            self._by_hash[account.token_hash] = account
        return account, token

    async def remove(self, name: str, actor: str) -> Account:
        async with self._changing:
            if not (account := self._named(name)):
                raise NotFound(
                    f"no account is called {name[:64]!r}; `q2sentry user list` lists them"
                )
            entry = self._audit.entry(actor, "removed account", f"{account.name}, {account.role}")
            await self._audit.commit((partial(stored.remove, account=account), entry))
            del self._by_hash[account.token_hash]
        return account

    def _named(self, name: str) -> Account | None:
        return next((each for each in self if folded(each.name) == folded(name)), None)


@contextlib.asynccontextmanager
async def while_stopped(state: StateDir, *, create: bool) -> AsyncIterator[Accounts]:
    """The accounts of a sidecar that is not running, which cannot start meanwhile."""
    if not create and not os.access(state.database_file, os.F_OK):
        raise Q2SentryError(f"{state.path} holds no database that you may open; check --state-dir")
    with (
        instance.exclusive(state),
        instance.as_owner(state),
        contextlib.closing(Database(state.database_file)) as database,
    ):
        clock = Clock()
        accounts = Accounts(Audit(database, clock), clock)
        await database.load(accounts.load)
        if database.problem:
            raise Q2SentryError(database.problem)
        yield accounts
