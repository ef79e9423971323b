"""Keeps the plugin from getting a key that the sidecar which is running does not have."""

import ipaddress
import os
import pwd
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from q2sentry.base.addresses import Endpoint, connect_udp, is_loopback
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir, default_state_dir
from q2sentry.install.mod_folder import ModFolder
from q2sentry.service.instance import is_running
from q2sentry.sources.feed.envelope import MAX_DATAGRAM, Direction, Envelope, Rejected, Signer

_SOCKET_TABLES = (Path("/proc/net/udp"), Path("/proc/net/udp6"))
_PATIENCE_S = 2.0


def refuse_second_key(folder: ModFolder, state: StateDir, to: Endpoint) -> None:
    """Raises where a sidecar at `to` would discard all that is signed with this key."""
    uid = listening_user(to)
    if uid is None or is_running(state):
        return
    is_ours = uid == os.geteuid()
    if is_ours and state.path != default_state_dir():  # Their own choice.
        return
    if state.key_file.exists() and _answers(to, state.key()):  # A copy, as for a container.
        return
    cure = "Give its own --state-dir." if is_ours else as_root(folder, usual_state_dir(uid))
    raise Q2SentryError(
        f"the sidecar at {to} runs as {user_called(uid)}, "
        f"and its key is not in {state.path}. {cure}"
    )


def as_root(folder: ModFolder, state_dir: Path | str) -> str:
    return (
        f"Run this as root, with --game-dir {folder.path} --state-dir {state_dir}. Or copy the "
        "file `key` from that state directory into a private folder, and give that as --state-dir."
    )


def listening_user(address: Endpoint) -> int | None:
    """Whose socket gets what is sent there. None also for another machine's address."""
    if not is_loopback(address.host):
        return None
    for table in filter(Path.exists, _SOCKET_TABLES):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            digits, _, port = row[1].partition(":")
            words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
            host = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
            if int(port, 16) == address.port and (host.is_unspecified or str(host) == address.host):
                return int(row[7])
    return None


def user_called(uid: int) -> str:
    with suppress(KeyError):
        return f"user {pwd.getpwuid(uid).pw_name}"
    return f"user {uid}"


def usual_state_dir(uid: int) -> str:
    with suppress(KeyError):
        account = pwd.getpwuid(uid)
        if account.pw_name == "q2sentry":  # As deploy/systemd has it.
            return "/var/lib/q2sentry"
        return f"{account.pw_dir}/.local/state/q2sentry (or its own, if it has set another)"
    return "and the sidecar's state directory"


def _answers(address: Endpoint, key: bytes) -> bool:
    """A sidecar greets whoever has its key. Without a heartbeat, it takes us for no server."""
    signer = Signer(key)
    with connect_udp(address) as link, suppress(OSError, Rejected):
        link.settimeout(_PATIENCE_S)
        link.send(signer.seal(Direction.FROM_PLUGIN, Envelope(secrets.randbits(64), 0, 1, b"")))
        signer.open(Direction.FROM_SIDECAR, link.recv(MAX_DATAGRAM))
        return True
    return False
