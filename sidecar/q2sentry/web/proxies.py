"""What a reverse proxy changes about a request: where it came from, and its path."""

import ipaddress
from collections.abc import Sequence

from aiohttp import web

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# The path of `external_url`, for a proxy that passes it on instead of stripping it.
PREFIX = web.AppKey("prefix", str)


def client_address(request: web.Request, trusted: Sequence[Network]) -> str:
    """The nearest hop that is no trusted proxy. Anything before that is the client's own word."""
    client = request.remote or ""
    hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    try:
        while hops and any(ipaddress.ip_address(client) in network for network in trusted):
            # Through bytes, which drops an IPv6 zone: that may be any text.
            client = str(ipaddress.ip_address(ipaddress.ip_address(hops.pop().strip()).packed))
    except ValueError:
        pass
    return client


def is_proxied(request: web.Request) -> bool:
    return any(name in request.headers for name in ("Forwarded", "X-Forwarded-For"))


def own_path(request: web.Request) -> str:
    path, prefix = request.rel_url.path_safe, request.app[PREFIX]
    return path.removeprefix(prefix) or "/" if f"{path}/".startswith(f"{prefix}/") else path
