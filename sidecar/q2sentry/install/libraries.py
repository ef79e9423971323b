"""Tells what a library file is, without loading it."""

import struct
from pathlib import Path

from q2sentry.errors import Q2SentryError, attempting

_PLUGIN_MARK = b"q2sentry proxy game library"  # From server_plugin/library.c.
_PROCESSORS = {3: "x86", 62: "x86", 40: "ARM", 183: "ARM"}


def is_plugin(file: Path) -> bool:
    try:
        return file.is_file() and _PLUGIN_MARK in file.read_bytes()
    except OSError:
        return False


def architecture(file: Path) -> str:
    """Such as "64-bit x86". Raises, naming the cause, unless the file is a Linux game library."""
    with attempting(f"read the game library {file}"):
        content = file.read_bytes()
    if len(content) < 20 or not content.startswith(b"\x7fELF"):
        kind = "a Windows library" if content.startswith(b"MZ") else "not a Linux library"
        raise Q2SentryError(f"{file} is {kind}")
    if b"GetGameAPI\0" not in content:
        raise Q2SentryError(f"{file} is no Quake 2 game library: it has no GetGameAPI")
    (machine,) = struct.unpack_from("<H", content, 18)
    return f"{32 * content[4]}-bit {_PROCESSORS.get(machine, f'processor {machine}')}"


def check_real_library(library: Path, plugin: Path) -> None:
    """Raises unless that plugin could load that library."""
    theirs, ours = architecture(library), architecture(plugin)
    if is_plugin(library):
        raise Q2SentryError(f"{library} is the plugin itself, not the mod's own game library")
    if theirs != ours:
        raise Q2SentryError(
            f"{library} has the wrong architecture: it is {theirs}, and the plugin is {ours}. "
            'For a 32-bit server, build the plugin with CC="cc -m32"'
        )
