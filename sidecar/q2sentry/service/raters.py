"""Refits a rater's contexts off the event loop, and keeps them across restarts."""

import asyncio
import logging
import sqlite3

from q2sentry.base.errors import Q2SentryError
from q2sentry.ratings import Rater
from q2sentry.service.solver import Solver
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_REST_S = 300.0


class RaterKeeper:
    def __init__(self, name: str, rater: Rater, database: Database, solver: Solver) -> None:
        self.rater = rater
        self._name = name
        self._database = database
        self._solver = solver
        self._fitting = asyncio.Lock()
        self._rested_at = 0.0
        self._unsaved: dict[str, bytes | None] = {}

    def load(self, database: sqlite3.Connection) -> None:
        query = "SELECT context, state FROM hit_contexts WHERE rater = ? ORDER BY rowid"
        for context, state in database.execute(query, (self._name,)):
            try:
                self.rater.restore(context, state)
            except Q2SentryError as error:
                log.error("%s. It will be learned again.", error)

    async def refit(self) -> None:
        async with self._fitting:
            for fit in self.rater.due_fits():
                fit.boundary = await self._solver.fit(fit.hits, fit.nu)
                self.rater.adopt(fit)

    async def refit_seldom(self, now: float) -> None:
        """For hits that nobody waits to have rated. One start of the solver then serves many."""
        if now >= self._rested_at and any(self.rater.due_fits()):
            self._rested_at = now + _REST_S
            await self.refit()

    async def save(self) -> None:
        self._unsaved |= self.rater.changed()
        changes = list(self._unsaved.items())

        def write(database: sqlite3.Connection) -> None:
            for context, state in changes:
                key = (self._name, context)
                if state is None:
                    database.execute(
                        "DELETE FROM hit_contexts WHERE (rater, context) = (?, ?)", key
                    )
                else:
                    database.execute("REPLACE INTO hit_contexts VALUES (?, ?, ?)", (*key, state))

        if changes:
            try:
                await self._database.write(write)
            except BaseException:
                # Whatever is on disk stays, and a long outage must not pile up names.
                self._unsaved = dict(changes[-2 * len(self.rater) :])
                raise
            self._unsaved = {}
