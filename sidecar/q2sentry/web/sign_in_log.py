"""Puts sign-ins in the audit log, but not so many that they could push other entries out."""

from collections import Counter

from q2sentry.base.clock import Clock
from q2sentry.store.audit import Audit

MOST_IN_AN_HOUR = 20  # For one token.


class SignInLog:
    def __init__(self, audit: Audit, clock: Clock) -> None:
        self._audit = audit
        self._clock = clock
        self._hour = 0
        self._counts: Counter[str] = Counter()

    async def note(self, holder: str, actor: str, detail: str) -> None:
        if (hour := int(self._clock.now() // 3600)) != self._hour:
            self._hour, self._counts = hour, Counter()
        self._counts[holder] += 1
        if self._counts[holder] == MOST_IN_AN_HOUR:
            detail += "; further sign-ins with this token are left out for up to an hour"
        if self._counts[holder] <= MOST_IN_AN_HOUR:
            await self._audit.note(actor, "signed in", detail)
