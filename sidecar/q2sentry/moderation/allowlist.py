"""The addresses whose players are never kicked, nor refused."""

from collections.abc import Iterable
from dataclasses import dataclass

from q2sentry.moderation.networks import Network, NetworkMap, parse_network


@dataclass(frozen=True)
class Allowance:
    network: str
    note: str
    added_at: float
    added_by: str


class Allowlist(NetworkMap[Allowance]):
    def __init__(self, entries: Iterable[Allowance] = ()) -> None:
        super().__init__()
        for entry in entries:
            self.put(parse_network(entry.network), entry)

    def covers(self, what: str | Network) -> bool:
        return bool(self.covering(what))
