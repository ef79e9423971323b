"""The addresses whose players are never kicked."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass

from q2sentry.cases.refusals import Invalid

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Allowance:
    network: str
    note: str
    added_at: float
    added_by: str


class Allowlist:
    def __init__(self, entries: Iterable[Allowance] = ()) -> None:
        self.entries = {parse_network(entry.network): entry for entry in entries}

    def covers(self, address: str) -> bool:
        if not address or not self.entries:
            return False
        parsed = ipaddress.ip_address(address)
        return any(parsed in network for network in self.entries)


def parse_network(text: str) -> Network:
    try:
        network = ipaddress.ip_network(text.strip().strip("[]"), strict=False)
    except ValueError:
        raise Invalid(
            f"{text!r} is no address, network or player id. "
            "Give one like 203.0.113.7 or 203.0.113.0/24; names cannot be allowed."
        ) from None
    # Players' addresses are kept in their IPv4 spelling.
    mapped = getattr(network.network_address, "ipv4_mapped", None)
    return ipaddress.IPv4Network((mapped, network.prefixlen - 96)) if mapped else network
