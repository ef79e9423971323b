"""One sidecar per state directory, and how the other commands find it."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator

from q2sentry.base.addresses import Endpoint
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir


@contextlib.contextmanager
def exclusive(state: StateDir) -> Iterator[None]:
    # The directory itself is locked: that needs no write, and the kernel unlocks after a crash.
    try:
        state.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(state.path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise Q2SentryError(f"cannot use {state.path} as the state directory: {cause}") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Q2SentryError(
                f"another sidecar is already using the state directory {state.path}. "
                "Stop it, or give this one its own --state-dir."
            ) from None
        yield
    finally:
        os.close(descriptor)


def is_running(state: StateDir) -> bool:
    try:
        descriptor = os.open(state.path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


@contextlib.contextmanager
def as_owner(state: StateDir) -> Iterator[None]:
    """So that root leaves no file that the sidecar's own user cannot open."""
    database = state.database_file
    found = database.lstat() if os.path.lexists(database) else state.path.stat()
    if os.geteuid() or not found.st_uid:
        yield
        return
    group = os.getegid()
    os.setegid(found.st_gid)
    os.seteuid(found.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


@contextlib.contextmanager
def announced(state: StateDir, listen: Endpoint, http: Endpoint) -> Iterator[None]:
    file = state.announcement_file
    with contextlib.suppress(OSError):  # A convenience: the flags work without it.
        file.write_text(json.dumps({"listen": str(listen), "http": str(http)}))
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            file.unlink()


def announcement(state: StateDir, which: str) -> Endpoint | None:
    """Where the sidecar that last used this directory said it listens: `listen` or `http`."""
    try:
        return Endpoint.parse(str(json.loads(state.announcement_file.read_text())[which]))
    except (OSError, ValueError, LookupError, TypeError, Q2SentryError):
        return None
