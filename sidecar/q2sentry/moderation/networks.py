"""Addresses and networks as admins write them, and finding what covers one without a scan."""

import functools
import ipaddress
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from q2sentry.moderation.refusals import Invalid

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Entry = TypeVar("Entry")

_IPV4_MAPPED = 0xFFFF << 32
_WIDEST_UNASKED = {4: 16, 6: 32}
_WIDEST_PRIVATE = 7
_IPV6_HOUSEHOLD = 64
_WITH_PORT = re.compile(r"(\[.*\]|[0-9.]+):[0-9]{1,5}")


def as_network(text: str) -> Network | None:
    """Also takes an address with its port, as the game's `status` prints it."""
    host = with_port[1] if (with_port := _WITH_PORT.fullmatch(text.strip())) else text.strip()
    try:
        network = ipaddress.ip_network(host.strip("[]").partition("%")[0], strict=False)
    except ValueError:
        return None
    # Players' addresses are kept in their IPv4 spelling.
    mapped = getattr(network.network_address, "ipv4_mapped", None)
    return ipaddress.IPv4Network((mapped, network.prefixlen - 96)) if mapped else network


def parse_network(text: str) -> Network:
    if network := as_network(text):
        return network
    raise Invalid(
        f"{text!r} is no address, network or player id. "
        "Give one like 203.0.113.7 or 203.0.113.0/24; names cannot be allowed."
    )


@functools.lru_cache(maxsize=4096)
def household(text: str) -> Network:
    """What a ban on this covers. One IPv6 subscriber can choose any address in a /64."""
    network = parse_network(text)
    widened = network.version == 6 and "/" not in text
    return network.supernet(new_prefix=_IPV6_HOUSEHOLD) if widened else network


def spelled(network: Network) -> str:
    return str(network.network_address if network.num_addresses == 1 else network)


def is_wide(network: Network) -> bool:
    private = network.prefixlen >= _WIDEST_PRIVATE and network.is_private
    return network.prefixlen < _WIDEST_UNASKED[network.version] and not private


def width_warning(network: Network) -> str | None:
    if not is_wide(network):
        return None
    return (
        f"{network} holds {network.num_addresses:,} addresses, from {network[0]} to {network[-1]}."
    )


def overlap(one: Network, other: Network) -> bool:
    return one.version == other.version and one.overlaps(other)


def remainder(network: Network, holes: Iterable[Network]) -> Iterator[Network]:
    """What is left of a network without the holes inside it, as the fewest networks."""
    address, start = type(network[0]), int(network[0])
    ranges = sorted((int(hole[0]), int(hole[-1])) for hole in holes)
    for first, last in [*ranges, (int(network[-1]) + 1, 0)]:
        if start < first:
            yield from ipaddress.summarize_address_range(address(start), address(first - 1))
        start = max(start, last + 1)


def span(network: Network) -> tuple[int, int]:
    """Its first address and its prefix length, with IPv4 in its place among IPv6 addresses."""
    if network.version == 4:
        return _IPV4_MAPPED | int(network.network_address), network.prefixlen + 96
    return int(network.network_address), network.prefixlen


@functools.lru_cache(maxsize=1 << 15)
def number(address: str) -> int:
    return span(parse_network(address))[0]


def _widest_prefix(first: int) -> int:
    """An IPv6 network holds no IPv4 address, or a ban on ::1, and so on ::/64, would cover all."""
    return 96 if first >> 32 == _IPV4_MAPPED >> 32 else 0


def provider(address: str) -> int | None:
    """The same for addresses that are near enough to be one provider's."""
    if not address:
        return None
    version = 6 if ":" in address else 4
    return number(address) >> ((128 if version == 6 else 32) - _WIDEST_UNASKED[version])


def holds(network: Network, address: str) -> bool:
    if not address:
        return False
    (first, prefix), own = span(network), number(address)
    return prefix >= _widest_prefix(own) and (first ^ own) >> (128 - prefix) == 0


class NetworkMap(Generic[Entry]):
    """A look-up costs one step for each prefix length in use, however many entries there are."""

    def __init__(self) -> None:
        self.changes = 0
        self._entries: dict[tuple[int, int], Entry] = {}
        self._prefixes: Counter[int] = Counter()

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, network: Network) -> Entry | None:
        return self._entries.get(span(network))

    def put(self, network: Network, entry: Entry) -> None:
        key = span(network)
        self._prefixes[key[1]] += key not in self._entries
        self._entries[key] = entry
        self.changes += 1

    def remove(self, network: Network) -> None:
        key = span(network)
        if self._entries.pop(key, None) is not None:
            self._prefixes -= Counter([key[1]])
            self.changes += 1

    def covering(self, what: str | Network) -> list[Entry]:
        """The entries that hold all of a network, or a player's address, which may be empty."""
        if not what or not self._entries:
            return []
        first, own = (number(what), 128) if isinstance(what, str) else span(what)
        widest = _widest_prefix(first)
        keys = ((first >> (128 - p) << (128 - p), p) for p in self._prefixes if widest <= p <= own)
        return [self._entries[key] for key in keys if key in self._entries]
