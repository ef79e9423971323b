"""Links that sign one browser in, so that nobody has to copy a token."""

import hashlib
import secrets
from typing import NamedTuple

from q2sentry.base.clock import Clock

LINK_S = 3600
_MOST_FOR_A_TOKEN = 100


class Invitation(NamedTuple):
    holder: str
    alias: str
    ends_at: float


class SignInLinks:
    """They are kept in memory only, so a restart ends them all."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._unused: dict[bytes, Invitation] = {}

    def make(self, pages_at: str, holder: str, alias: str) -> str:
        # By token, so that one person who asks again and again pushes nobody else's link out.
        alike = [key for key, each in self._unused.items() if each.holder == holder]
        if len(alike) >= _MOST_FOR_A_TOKEN:
            del self._unused[alike[0]]
        code = secrets.token_hex(16)
        self._unused[_key(code)] = Invitation(holder, alias, self._clock.now() + LINK_S)
        # A browser keeps a fragment to itself, so no proxy logs it and no preview uses it up.
        return f"{pages_at}/#sign-in={code}"

    def use(self, code: str) -> Invitation | None:
        found = self._unused.pop(_key(code), None)
        return found if found and self._clock.now() < found.ends_at else None


def _key(code: str) -> bytes:
    """Hashed, so that the time a look-up takes says nothing about any code."""
    return hashlib.sha256(code.encode(errors="replace")).digest()
