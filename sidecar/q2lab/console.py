"""A server's or a client's process, with its console."""

import fcntl
import os
import signal
import subprocess
import termios
import threading
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from q2sentry.base.errors import Q2SentryError

PATIENCE_SECONDS = 60.0
_MARK = "q2sentry-lab-mark"


def _adopt_terminal() -> None:
    """So that the server is hung up on, rather than left running, if this process is killed."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # `nohup` would pass its deafness on.
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)


class Console:
    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        user: tuple[int, int] | None,
        hidden_word: str,
    ) -> None:
        """Lines with `hidden_word` are counted in `hidden_lines`, and left out of `lines`."""
        self.lines: list[str] = []
        self.hidden_lines = 0
        self._hidden_word = hidden_word
        self._marks_sent = self._last_mark = 0
        self._ended = False
        self._changed = threading.Condition()
        reading, writing = os.openpty()  # Into a pipe, the server would hold its output back.
        tty.setraw(writing)
        try:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=writing,
                stderr=writing,
                user=user[0] if user else None,
                group=user[1] if user else None,
                extra_groups=[] if user else None,
                start_new_session=True,
                preexec_fn=_adopt_terminal,
            )
        except OSError as error:
            os.close(reading)
            raise Q2SentryError(f"cannot start {command[0]}: {error.strerror}") from error
        finally:
            os.close(writing)
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()

    def _read(self, descriptor: int) -> None:
        # A terminal ends with an error, not with an empty read.
        with suppress(OSError), os.fdopen(descriptor, encoding="latin-1", newline="\n") as output:
            for line in output:
                with self._changed:
                    self._take(line.rstrip("\n"))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _take(self, line: str) -> None:
        if _MARK in line:
            self._last_mark = max(self._last_mark, int(line.split()[-1]))
        elif self._hidden_word in line:
            self.hidden_lines += 1
            if self.lines and self.lines[-1].startswith("Rcon from"):
                self.lines.pop()
        else:
            self.lines.append(line)

    def type(self, line: str) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # The next wait reports it, with the server's last words.
            self.process.stdin.write(line.encode("latin-1") + b"\n")

    def run(self, line: str) -> str:
        """Runs a command and returns what the server printed meanwhile."""
        start = len(self.lines)
        self._marks_sent += 1
        self.type(f"echo {_MARK} {self._marks_sent}\n{line}")
        self._wait_for_mark(self._marks_sent, repeat=False)
        self.settle()
        return "\n".join(self.lines[start:])

    def settle(self) -> None:
        """Returns once the server has finished what it is doing, and run what it had queued."""
        self._wait_for_mark(self._send_mark(), repeat=True)

    def _send_mark(self) -> int:
        self._marks_sent += 1
        self.type(f"echo {_MARK} {self._marks_sent}")
        return self._marks_sent

    def _wait_for_mark(self, mark: int, *, repeat: bool) -> None:
        # A map change shelves whatever is queued behind it, marks included. The pauses grow
        # because q2ded garbles its input when more than 256 bytes are waiting.
        pause, waited = 0.05, 0.0
        while waited < PATIENCE_SECONDS:
            with self._changed:
                self._changed.wait_for(lambda: self._last_mark >= mark or self._ended, pause)
            if self._last_mark >= mark:
                return
            if self._ended:
                break
            if repeat:
                self._send_mark()
            pause, waited = 3 * pause, waited + pause
        raise self.failure("the server stopped answering")

    def wait_for_hidden_lines(self, count: int) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self.hidden_lines >= count or self._ended, PATIENCE_SECONDS
            )
        if self.hidden_lines < count:
            raise self.failure("the server runs no frames")

    def failure(self, what: str) -> Q2SentryError:
        return Q2SentryError("\n".join([f"{what}. Its last words:", *self.lines[-25:]]))

    def close(self) -> int:
        """Asks it to quit, and returns its exit status."""
        for _ in range(10):
            if self.process.poll() is None:
                self.type("quit")
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(1)
        return self.kill()

    def kill(self) -> int:
        self.process.kill()
        status = self.process.wait()
        assert self.process.stdin
        self.process.stdin.close()
        self._reader.join()
        return status
