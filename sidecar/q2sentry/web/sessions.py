"""The browsers that are signed in. Signing out ends a session here, whoever has a copy of it."""

import asyncio
import contextlib
import logging
import secrets
from pathlib import Path

from q2sentry.base.files import replacing

log = logging.getLogger(__name__)

_MOST_FOR_A_TOKEN = 200


def holder_of(session: str) -> str:
    return session.rpartition("-")[0]


class Sessions:
    """A session's id is no secret: it counts only inside a cookie or ticket that we signed."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._writing = asyncio.Lock()
        self._ids: list[str] = []
        with contextlib.suppress(OSError):  # Then everybody signs in again.
            self._ids = file.read_text(encoding="ascii", errors="replace").split()

    def __contains__(self, session: str) -> bool:
        return session in self._ids

    def of(self, holder: str) -> list[str]:
        return [each for each in self._ids if holder_of(each) == holder]

    async def begin(self, holder: str) -> str:
        session = f"{holder}-{secrets.token_hex(8)}"
        # By token, so that one person who signs in again and again pushes nobody else out.
        alike = self.of(holder)
        if len(alike) >= _MOST_FOR_A_TOKEN:
            self._ids.remove(alike[0])
        self._ids.append(session)
        await self._save()
        return session

    async def end(self, *sessions: str) -> None:
        if any(each in self for each in sessions):
            self._ids = [each for each in self._ids if each not in sessions]
            await self._save()

    async def _save(self) -> None:
        async with self._writing:
            await asyncio.to_thread(self._write, "\n".join(self._ids))

    def _write(self, text: str) -> None:
        try:
            with replacing(self._file, mode=0o600) as file:
                file.write(text.encode())
        except OSError as error:
            log.warning("cannot write %s: %s", self._file, error.strerror)
            with contextlib.suppress(OSError):  # A restart must not revive an ended session.
                self._file.unlink()
