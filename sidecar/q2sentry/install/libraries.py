"""Tells what a library file is, without loading it."""

import struct
from pathlib import Path
from typing import NamedTuple

from q2sentry.base.errors import Q2SentryError, attempting

_PLUGIN_MARK = b"q2sentry proxy game library"  # From server_plugin/library.c.
_RERELEASE_MARK = b"GetCGameAPI\0"
_PROCESSORS = {3: "x86", 62: "x86", 40: "ARM", 183: "ARM"}
_WINDOWS_PROCESSORS = {0x14C: (32, "x86"), 0x8664: (64, "x86")}


class Architecture(NamedTuple):
    bits: int
    processor: str

    def __str__(self) -> str:
        return f"{self.bits}-bit {self.processor}"


def is_for_windows(file: Path) -> bool:
    """By its name."""
    return file.suffix.lower() == ".dll"


def is_plugin(file: Path) -> bool:
    return _holds(file, _PLUGIN_MARK)


def is_for_rerelease(file: Path) -> bool:
    return _holds(file, _RERELEASE_MARK)


def _holds(file: Path, mark: bytes) -> bool:
    try:
        return file.is_file() and mark in file.read_bytes()
    except OSError:
        return False


def architecture(file: Path, *, windows: bool) -> Architecture:
    """Raises, naming the cause, unless the file is a game library for that system."""
    with attempting(f"read the game library {file}"):
        content = file.read_bytes()
    found = _windows_architecture(content) if windows else _linux_architecture(content)
    if found is None and not windows and content.startswith(b"MZ"):
        raise Q2SentryError(f"{file} is a Windows library")
    if found is None:
        raise Q2SentryError(f"{file} is not a {'Windows x86' if windows else 'Linux'} library")
    if b"GetGameAPI\0" not in content:
        raise Q2SentryError(f"{file} is no Quake 2 game library: it has no GetGameAPI")
    if _RERELEASE_MARK in content:
        raise Q2SentryError(
            f"{file} is for the 2023 re-release, which the plugin cannot watch. "
            "If your server loads another file, name that with --as"
        )
    return found


def _linux_architecture(content: bytes) -> Architecture | None:
    if len(content) < 20 or not content.startswith(b"\x7fELF"):
        return None
    (machine,) = struct.unpack_from("<H", content, 18)
    return Architecture(32 * content[4], _PROCESSORS.get(machine, f"processor {machine}"))


def _windows_architecture(content: bytes) -> Architecture | None:
    header = int.from_bytes(content[60:64], "little")
    if not (content.startswith(b"MZ") and content.startswith(b"PE\0\0", header)):
        return None
    known = _WINDOWS_PROCESSORS.get(int.from_bytes(content[header + 4 : header + 6], "little"))
    return Architecture(*known) if known else None


def check_real_library(library: Path, plugin: Path) -> None:
    """Raises unless that plugin could load that library."""
    windows = is_for_windows(plugin)
    theirs, ours = architecture(library, windows=windows), architecture(plugin, windows=windows)
    if is_plugin(library):
        raise Q2SentryError(f"{library} is the plugin itself, not the mod's own game library")
    if theirs != ours:
        cure = "" if windows else '. For a 32-bit server, build the plugin with CC="cc -m32"'
        raise Q2SentryError(
            f"{library} has the wrong architecture: it is {theirs}, and the plugin is {ours}{cure}"
        )
