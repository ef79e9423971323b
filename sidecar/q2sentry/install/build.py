"""Compiles the plugin from the sources that ship with the package."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from q2sentry.base.bundled import bundled
from q2sentry.base.errors import Q2SentryError, attempting

LINUX_LIBRARIES = ("-ldl", "-lm")
WINDOWS_LIBRARIES = ("-static", "-lws2_32", "-lbcrypt")
MINGW = {32: "i686-w64-mingw32-gcc", 64: "x86_64-w64-mingw32-gcc"}


def build_plugin(
    output: Path, extra_flags: Sequence[str] = (), *, windows_bits: int | None = None
) -> Path:
    """Honours CFLAGS, and CC for Linux.

    Warnings are no errors here: a newer compiler must not stop anyone.
    """
    sources = bundled("server_plugin")
    if windows_bits:
        compiler, libraries = [MINGW[windows_bits]], [*WINDOWS_LIBRARIES]
        cure = "Install mingw-w64 (on Debian: apt install gcc-mingw-w64)."
    else:
        compiler, libraries = shlex.split(os.environ.get("CC") or "cc"), [*LINUX_LIBRARIES]
        cure = "Install one (on Debian: apt install gcc libc6-dev), or name it in CC."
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
        *libraries,
    ]
    with attempting(f"run the C compiler {compiler[0]}"):
        try:
            done = subprocess.run(
                command, cwd=sources, capture_output=True, text=True, errors="replace", check=False
            )
        except FileNotFoundError:
            raise Q2SentryError(
                f"cannot run the C compiler {compiler[0]}: there is no such program. {cure}"
            ) from None
    if done.returncode:
        raise Q2SentryError(f"the plugin did not compile:\n{done.stderr.strip()[-2000:]}")
    return output
