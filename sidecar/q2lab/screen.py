"""A virtual X screen, with a mouse and a keyboard to work it."""

import os
import select
import subprocess
from contextlib import ExitStack, suppress
from typing import Self

from q2lab.console import PATIENCE_SECONDS
from q2sentry.base.errors import Q2SentryError

PROGRAMS = ("Xvfb", "xdotool")


class Screen:
    """It listens on no network, and ends with its last client, even if this process is killed."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            reading, writing = os.pipe()
            announcement = stack.enter_context(os.fdopen(reading))
            with os.fdopen(writing, "w"):
                options = f"-displayfd {writing} -screen 0 640x480x24 -nolisten tcp -terminate"
                _start(stack, ["Xvfb", *options.split()], {}, kept_open=(writing,))
            ready = select.select([announcement], [], [], PATIENCE_SECONDS)[0]
            if not (number := ready and announcement.readline().strip()):
                raise Q2SentryError("Xvfb did not start")
            self.display = f":{number}"
            self._hands = _start(stack, ["xdotool", "-"], {"DISPLAY": self.display})
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._running.close()

    def do(self, command: str) -> None:
        """Queues one of xdotool's commands."""
        assert self._hands.stdin
        try:
            self._hands.stdin.write(f"{command}\n".encode())
        except BrokenPipeError:
            raise Q2SentryError(f"xdotool had ended before `{command}`") from None


def _start(
    stack: ExitStack,
    command: list[str],
    environment: dict[str, str],
    kept_open: tuple[int, ...] = (),
) -> subprocess.Popen[bytes]:
    try:
        process = subprocess.Popen(
            command,
            env={"PATH": os.environ.get("PATH", os.defpath), **environment},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=kept_open,
        )
    except OSError as error:
        raise Q2SentryError(f"cannot start {command[0]}: {error.strerror}") from error
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process
