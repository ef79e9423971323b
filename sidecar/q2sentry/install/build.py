"""Compiles the plugin from the sources that ship with the package."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from q2sentry.base.bundled import bundled
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.install.libraries import is_for_windows, is_plugin
from q2sentry.install.search import WINDOWS_ENTRIES

WINDOWS_LIBRARIES = ("-static", "-lws2_32", "-lbcrypt")
MINGW = {32: "i686-w64-mingw32-gcc", 64: "x86_64-w64-mingw32-gcc"}

# Linked to this machine's own, the plugin would demand versions of these functions that an older
# glibc lacks. Naming the old versions is no cure: before 2.30, the loader refuses a function that
# has since moved to another library. Linked to stand-ins, it asks for no version.
_STAND_INS = {
    "libdl.so.2": ("dladdr", "dlclose", "dlerror", "dlopen", "dlsym"),
    "libpthread.so.0": ("pthread_create", "pthread_join", "pthread_sigmask"),
    "libm.so.6": ("atan2f", "atanf", "cosf", "fminf", "sincosf", "sinf", "sqrtf"),
}


def build_plugin(
    output: Path, extra_flags: Sequence[str] = (), *, windows_bits: int | None = None
) -> Path:
    """Honours CFLAGS, and CC for Linux.

    Warnings are no errors here: a newer compiler must not stop anyone.
    """
    sources = bundled("server_plugin")
    compiler = [MINGW[windows_bits]] if windows_bits else shlex.split(os.environ.get("CC") or "cc")
    compiler += ["-O2", *shlex.split(os.environ.get("CFLAGS", "")), "-shared"]
    with tempfile.TemporaryDirectory() as scratch:
        libraries = WINDOWS_LIBRARIES if windows_bits else _stand_ins(compiler, Path(scratch))
        flags = [*(sources / "compile_flags.txt").read_text().split(), *extra_flags]
        names = sorted(source.name for source in sources.glob("*.c"))
        _compile([*compiler, *flags, "-o", str(output.absolute()), *names, *libraries], sources)
    return output


def save_plugin(file: Path) -> None:
    """Builds for the system that the name implies. Replaces nothing but an earlier plugin."""
    if os.path.lexists(file) and not is_plugin(file):
        raise Q2SentryError(f"{file} exists and is not the plugin. Move it, or give another name.")
    bits = max(WINDOWS_ENTRIES.get(file.name.lower(), (64,))) if is_for_windows(file) else None
    with (
        attempting(f"write {file}"),
        replacing(file, 0o755) as draft,
        tempfile.TemporaryDirectory() as scratch,
    ):
        draft.write(build_plugin(Path(scratch) / file.name, windows_bits=bits).read_bytes())


def _stand_ins(compiler: list[str], folder: Path) -> list[str]:
    for name, functions in _STAND_INS.items():
        (folder / "empty.c").write_text("".join(f"void {each}(void) {{}}\n" for each in functions))
        flags = ["-w", "-fPIC", "-fno-builtin", "-nostdlib", f"-Wl,-soname,{name}"]
        _compile([*compiler, *flags, "-o", name, "empty.c"], folder)
    return [str(folder / name) for name in _STAND_INS]


def _compile(command: list[str], folder: Path) -> None:
    with attempting(f"run the C compiler {command[0]}"):
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
            )
        except FileNotFoundError:
            cure = (
                "Install mingw-w64 (on Debian: apt install gcc-mingw-w64)."
                if command[0] in MINGW.values()
                else "Install one (on Debian: apt install gcc libc6-dev), or name it in CC."
            )
            raise Q2SentryError(
                f"cannot run the C compiler {command[0]}: there is no such program. {cure}"
            ) from None
    if done.returncode:
        raise Q2SentryError(f"the plugin did not compile:\n{done.stderr.strip()[-2000:]}")
