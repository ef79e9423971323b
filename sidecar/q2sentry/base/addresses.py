"""Socket addresses as admins write them, and sockets that explain their failures."""

import errno
import ipaddress
import socket
from typing import NamedTuple

from q2sentry.base.errors import Q2SentryError, attempting


class Endpoint(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        host, _, port = text.strip().rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        valid_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535
        if not host or not valid_port or (":" in host and not bracketed):
            raise Q2SentryError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9970 or [::1]:9970")
        return cls(host[1:-1] if bracketed else host, int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def reachable(self) -> "Endpoint":
        """Where a client on this machine finds a socket that is bound here."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def bind(endpoint: Endpoint, kind: socket.SocketKind, flag: str) -> socket.socket:
    bound = None
    try:
        family, address = _resolve(endpoint, kind)
        bound = socket.socket(family, kind)
        if kind == socket.SOCK_STREAM:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
        if kind == socket.SOCK_STREAM:
            bound.listen()
    except OSError as error:
        if bound:
            bound.close()
        cause = "the port is already in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise Q2SentryError(
            f"cannot listen on {endpoint}: {cause}. Choose another address with {flag}."
        ) from error
    return bound


def connect_udp(endpoint: Endpoint) -> socket.socket:
    with attempting(f"reach {endpoint}"):
        family, address = _resolve(endpoint, socket.SOCK_DGRAM)
        connected = socket.socket(family, socket.SOCK_DGRAM)
        connected.connect(address)
    return connected


def _resolve(endpoint: Endpoint, kind: socket.SocketKind) -> tuple[int, tuple[object, ...]]:
    try:
        found = socket.getaddrinfo(*endpoint, type=kind)
    except UnicodeError as error:
        raise OSError(errno.EINVAL, "that is no host name") from error
    # IPv4 first, so that `localhost` means the same at both ends.
    family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, address
