"""The end of a ban in words, the same for players and admins in any time zone."""

from datetime import UTC, datetime

DATE = "%Y-%m-%d %H:%M UTC"


def date_of(ends_at: float) -> str:
    """Rounded up, so that nobody who comes back at that minute is still refused."""
    return datetime.fromtimestamp(-(-round(ends_at) // 60) * 60, UTC).strftime(DATE)


def term(ends_at: float | None) -> str:
    return f"until {date_of(ends_at)}" if ends_at else "permanently"
