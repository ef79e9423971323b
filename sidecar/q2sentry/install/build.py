"""Compiles the plugin from the sources that ship with the package."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from q2sentry.bundled import bundled
from q2sentry.errors import Q2SentryError, attempting


def build_plugin(output: Path, extra_flags: Sequence[str] = ()) -> Path:
    """Honours CC and CFLAGS. Warnings are no errors here: a newer compiler must not stop anyone."""
    sources = bundled("server_plugin")
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [
        *compiler,
        *(sources / "compile_flags.txt").read_text().split(),
        "-O2",
        *shlex.split(os.environ.get("CFLAGS", "")),
        *extra_flags,
        "-shared",
        "-o",
        str(output.absolute()),
        *sorted(source.name for source in sources.glob("*.c")),
        "-ldl",
        "-lm",
    ]
    with attempting(f"run the C compiler {compiler[0]}"):
        try:
            done = subprocess.run(
                command, cwd=sources, capture_output=True, text=True, errors="replace", check=False
            )
        except FileNotFoundError:
            raise Q2SentryError(
                f"cannot run the C compiler {compiler[0]}: there is no such program. "
                "Install one (on Debian: apt install gcc libc6-dev), or name it in CC."
            ) from None
    if done.returncode:
        raise Q2SentryError(f"the plugin did not compile:\n{done.stderr.strip()[-2000:]}")
    return output
