"""Erases one person from all that is stored. `Eraser` needs no running sidecar."""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.state_dir import StateDir
from q2sentry.moderation.erasure import ERASED, Crowd, Person, Sighting, names_exactly, stranger
from q2sentry.moderation.refusals import NotFound, ask_first
from q2sentry.moderation.targets import Ambiguous, Choice
from q2sentry.store import erasure
from q2sentry.store.audit import Audit
from q2sentry.store.database import Database, StorageError
from q2sentry.store.matches import MatchFolder, Place, casts_in
from q2sentry.store.migrations import old_recordings

Record = dict[str, Any]

OUT_OF_REACH = (
    "backups, also those that a restore leaves in the state directory",
    "reports, exports and match files that were saved or packed elsewhere",
    "what was posted to Discord",
    "the game server's own logs, and q2pro's demos",
    "the sidecar's log",
    "a plugin's copy of the bans, until that plugin next hears from the sidecar",
)


class Eraser:
    def __init__(
        self, state: StateDir, matches: MatchFolder, database: Database, audit: Audit, clock: Clock
    ) -> None:
        self._state = state
        self._matches = matches
        self._folders = [matches.folder]
        if not state.recordings.resolve().is_relative_to(matches.folder.resolve()):
            self._folders.append(state.recordings)  # From before `record.directory` was set.
        self._database = database
        self._audit = audit
        self._clock = clock
        self._erasing = asyncio.Lock()

    async def preview(self, text: str) -> list[Record]:
        """Whom the text fits."""
        async with self._erasing:
            _, people, _ = await self._search(text)
        return [each.as_record() | {"bans": await self._bans_on(each)} for each in people]

    async def erase(
        self, text: str, actor: str, *, everybody: bool, lift_ban: bool, confirm: bool
    ) -> Record:
        """The database comes last, so that after a failure the same words find them again."""
        async with self._erasing:
            crowd, people, casts = await self._search(text)
            choices = [Choice(each.target, str(each)) for each in people]
            if len(people) > 1 and not everybody:
                doubt = f"{text!r} fits {len(people)} people (--all erases them all)"
                raise Ambiguous(doubt, choices)
            if not everybody and not names_exactly(text, people[0]):
                raise Ambiguous(f"nobody is called exactly {text!r}", choices)
            person = await asyncio.to_thread(crowd.as_one, people)
            bans = await self._bans_on(person)
            self._refuse_if_playing(person)
            if not confirm:
                ban = f" Their ban {'is lifted' if lift_ban else 'stays'}." if bans else ""
                ask_first([f"This erases {person}, and cannot be undone.{ban}"])

            await self._forget(person)
            files = [file for file, ids in casts.items() if not ids.isdisjoint(person.ids)]
            for file in files:
                with attempting(f"erase from {file}"):
                    await self._rewrite(partial(self._matches.rename, file, person.ids, ERASED))
            await self._rewrite(lambda: partial(Place.renamed, ids=person.ids, name=ERASED))
            older = await asyncio.to_thread(self._erase_from_older_files, person, lift_ban)
            await self._erase_from_database(person, actor, lift_ban)
            return person.as_record() | {
                "description": str(person),
                "recordings": len(files) + older,
                "recordings_folder": str(self._matches.folder),
                "lifted": bans if lift_ban else [],
                "kept": list(_kept(person, [] if lift_ban else bans)),
                "out_of_reach": [*await self._compact(), *OUT_OF_REACH],
            }

    async def _search(self, text: str) -> tuple[Crowd, list[Person], dict[Path, set[str]]]:
        """Also gives the ids of those in each match file."""
        if not self._database.on_disk:
            raise StorageError(f"nothing was erased: {self._database.problem}")
        await self._save_all()
        seen = await self._database.read(erasure.sightings)
        links = await self._database.read(erasure.links)

        def in_files() -> tuple[Crowd, list[Person], dict[Path, set[str]]]:
            for copy in self._copies():
                with _opened(copy) as database:
                    seen.extend(erasure.sightings(database))
            casts: dict[Path, set[tuple[str, str]]] = {}
            addresses = {each.address for each in seen}
            for folder in self._folders:
                with attempting(f"read the recordings in {folder}"):
                    casts |= casts_in(folder)
                    seen.extend(old_recordings.sightings(folder, self._key(), addresses))
            members = {member for cast in casts.values() for member in cast}
            crowd = Crowd([*seen, *(Sighting(*each, "", 0, 0) for each in members)], links)
            ids = {file: {player_id for player_id, _ in cast} for file, cast in casts.items()}
            return crowd, crowd.matching(text), ids

        crowd, people, casts = await asyncio.to_thread(in_files)
        if not people:
            if not await self._database.read(partial(erasure.mentions, person=stranger(text))):
                raise NotFound(f"nothing that is stored has the name, id or address {text!r}")
            people = [stranger(text)]
        return crowd, people, casts

    async def _bans_on(self, person: Person) -> list[str]:
        return await self._database.read(lambda db: erasure.bans_on(db, person, self._clock.wall()))

    def _key(self) -> bytes:
        return self._state.key() if self._state.key_file.exists() else b""

    def _copies(self) -> list[Path]:
        file = self._database.file
        return sorted(file.parent.glob(f"{file.stem}.*{file.suffix}"))

    def _erase_from_older_files(self, person: Person, lift_ban: bool) -> int:
        for copy in self._copies():
            with _opened(copy) as database:
                status = copy.stat()
                with database:
                    erasure.erase(database, person, self._clock.wall(), lift_ban=lift_ban)
                erasure.compact(database)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))  # It expires by its time.
        with attempting("erase from the recordings of an earlier release"):
            return sum(old_recordings.erase(folder, person.ids) for folder in self._folders)

    async def _erase_from_database(self, person: Person, actor: str, lift_ban: bool) -> None:
        erase = partial(erasure.erase, person=person, now=self._clock.wall(), lift_ban=lift_ban)
        detail = f"a player with the ids {', '.join(person.ids[:20]) or 'unknown'}"
        lifted = "; their ban was lifted" if lift_ban and await self._bans_on(person) else ""
        async with self._following(person):
            await self._audit.commit((erase, self._audit.entry(actor, "erased", detail + lifted)))

    async def _compact(self) -> list[str]:
        cause = "another program is reading it"
        try:
            if await self._database.write(erasure.compact):
                return []
        except StorageError as error:
            cause = str(error)
        return [f"old pages in the database's files, which could not be rewritten: {cause}"]

    # A running sidecar has more to do at each of these steps.

    async def _save_all(self) -> None: ...

    def _refuse_if_playing(self, person: Person) -> None: ...

    async def _forget(self, person: Person) -> None: ...

    async def _rewrite(self, work: Callable[[], Callable[[Place], Place]]) -> None:
        await asyncio.to_thread(work)

    @contextlib.asynccontextmanager
    async def _following(self, person: Person) -> AsyncIterator[None]:
        yield


@contextlib.contextmanager
def _opened(copy: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(copy)) as database:
            database.row_factory = sqlite3.Row
            yield database
    except (sqlite3.Error, OSError) as error:
        raise Q2SentryError(f"cannot erase from {copy}: {error}. Delete that file.") from error


def _kept(person: Person, bans: list[str]) -> Iterator[str]:
    for address in bans:
        yield f"the ban on {address} stays in force, without the name; lift it to erase the address"
    for address in sorted(person.shared_addresses):
        yield f"{address} stays in the records of the others who have played from there"
    for name in sorted(person.shared_names):
        yield f"{name!r} stays in the records of the others who have used that name"
