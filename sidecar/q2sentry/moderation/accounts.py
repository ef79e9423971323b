"""Named accounts, and the roles that say what each may do."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal, get_args

from q2sentry.moderation.refusals import Invalid

Role = Literal["viewer", "moderator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # Each may do all that those before it may.

LONGEST_NAME = 32

_NAME = re.compile(r"\w[\w.-]*( [\w.-]+)*")
# The audit log's names for the token files, and for what the sidecar does by itself.
_RESERVED = ("admin", "read", "q2sentry", "a ban", "automatic kicking", "sighup", "unknown")


@dataclass(frozen=True)
class Account:
    name: str
    role: Role
    token_hash: str
    added_at: float
    added_by: str

    @property
    def id(self) -> str:
        """Differs from that of an earlier account with the same name."""
        return self.token_hash[:16]

    def as_record(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "role", "added_at", "added_by")}


def at_least(role: Role | None, least: Role) -> bool:
    return role in ROLES[ROLES.index(least) :]


def hash_of(token: str) -> str:
    """Tokens are random and long, so a plain hash cannot be guessed back."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def folded(name: str) -> str:
    """The same for names that a reader of the audit log would take for one."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def checked_name(text: str) -> str:
    name = unicodedata.normalize("NFC", text.strip())
    if len(name) > LONGEST_NAME or not _NAME.fullmatch(name) or " from " in f" {folded(name)} ":
        raise Invalid(
            f"an account's name has 1 to {LONGEST_NAME} letters, digits, spaces, dots or dashes, "
            "starts with a letter or digit, and does not hold the word 'from'"
        )
    if folded(name) in _RESERVED:
        raise Invalid(f"the audit log already uses the name {name!r}; choose another")
    return name
