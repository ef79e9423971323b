"""Fits hit models in a process of its own, which soon ends and takes scikit-learn's 80 MB along."""

import asyncio
import contextlib
import logging
import os
import pickle
import subprocess
import sys
import threading

from q2sentry.base.clock import Clock
from q2sentry.ratings.boundary import Boundary, Floats, fit_boundary

log = logging.getLogger(__name__)

# Starting takes a second and a fit a few hundredths, so it stays a little for those that follow.
_STAY_S = 10.0
_TRY_AGAIN_S = 60.0


class Solver:
    def __init__(self, clock: Clock) -> None:
        self.problem: str | None = None
        self._clock = clock
        self._process: subprocess.Popen[bytes] | None = None
        self._in_use = threading.Lock()
        self._used_at = 0.0

    async def fit(self, hits: Floats, nu: float) -> Boundary | None:
        """None where the process failed, which `problem` then explains."""
        if self.problem and self._clock.now() < self._used_at + _TRY_AGAIN_S:
            return None
        self._used_at = self._clock.now()
        try:
            boundary = await asyncio.to_thread(self._ask, hits, nu)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            cause = getattr(error, "strerror", None) or "it ended early, perhaps for lack of memory"
            if not self.problem:
                log.error("the process that fits hit ratings failed: %s", cause)
            self.problem = f"hit ratings are not being learned, since their process failed: {cause}"
            await asyncio.to_thread(self.stop)
            return None
        finally:
            self._used_at = self._clock.now()
        self.problem = None
        return boundary

    def stop_if_idle(self) -> None:
        if self._clock.now() > self._used_at + _STAY_S and not self._in_use.locked():
            self.stop()

    def stop(self) -> None:
        with self._in_use:
            process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()

    def _ask(self, hits: Floats, nu: float) -> Boundary:
        with self._in_use:
            self._process = process = self._process or _start()
            assert process.stdin and process.stdout
            pickle.dump((hits, nu), process.stdin)
            process.stdin.flush()
            boundary: Boundary = pickle.load(process.stdout)
            return boundary


def _start() -> subprocess.Popen[bytes]:
    """In its own session, so that Ctrl-C reaches the sidecar alone. It ends with its input."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P: no code is taken from the working folder.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        start_new_session=True,
    )


def _answer() -> None:
    os.nice(19)  # The game and the feed come first.
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(fit_boundary(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _answer()
