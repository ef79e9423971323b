"""What moderators write down about a player: notes, and whom to watch for."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from q2sentry.base.text import name_key, printable
from q2sentry.moderation.likeness import is_common_name
from q2sentry.moderation.networks import holds, household
from q2sentry.moderation.privacy import concealed, signer, without_addresses
from q2sentry.moderation.refusals import Invalid

LONGEST_NOTE = 2000

Sign = Literal["name and address", "name", "address"]


@dataclass(frozen=True)
class Note:
    player_id: str
    case_id: int | None
    at: float
    author: str
    text: str

    def as_record(self, *, with_address: bool) -> dict[str, Any]:
        return asdict(self) | ({} if with_address else {"author": signer(self.author)})


@dataclass(frozen=True)
class Watch:
    player_id: str
    name: str
    address: str  # Empty once it has passed its retention.
    seen_at: float  # When they last played from there.
    reason: str
    added_at: float
    added_by: str

    def sign_in(self, name: str, address: str) -> Sign | None:
        """What a player has in common with the watched one."""
        same_name = name_key(name) == name_key(self.name)
        if self.address and holds(household(self.address), address):
            return "name and address" if same_name else "address"
        return "name" if same_name and not is_common_name(name) else None

    def as_record(self, *, with_address: bool) -> dict[str, Any]:
        record = asdict(self) | {"address": self.address or None}
        return record if with_address else dict(concealed(record))


def fit_to_keep(text: str) -> str:
    """Without addresses, since these words outlast them and are read by those who may see none."""
    lines = without_addresses(text).strip().splitlines()
    return "\n".join(printable(line.expandtabs()) for line in lines)


def required(text: str, field: str) -> str:
    if kept := fit_to_keep(text):
        return kept
    raise Invalid(f"{field}: it must not be empty")
