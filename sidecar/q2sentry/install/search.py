"""Where the engines look for a game library."""

import os
import platform
import shutil
from pathlib import Path

from q2sentry.errors import Q2SentryError
from q2sentry.install.mod_folder import ModFolder

YAMAGI_ENTRY = "game.so"
_CPU = {"aarch64": "arm64", "i686": "i386", "armv7l": "arm"}.get(
    platform.machine(), platform.machine()
)
Q2PRO_ENTRY = f"game{_CPU}.so"  # Also r1q2's.
ENTRIES = tuple(dict.fromkeys([YAMAGI_ENTRY, Q2PRO_ENTRY, "gamei386.so"]))

_DEBIAN_SERVICE_HOME = Path("/var/games/quake2-server")
_YAMAGI_HOMES = (".yq2", ".local/share/YamagiQ2")
_SYSTEM_FOLDERS = (
    "/usr/lib/yamagi-quake2",
    "/usr/lib/games/yamagi-quake2",
    "/usr/share/games/quake2",
    "/usr/lib/q2pro",
    "/usr/local/lib/q2pro",
)


def engine_homes() -> list[Path]:
    """The folders that may hold mod folders which an engine searches before any other."""
    return [
        *(Path.home() / name for name in (*_YAMAGI_HOMES, ".q2pro")),
        *(_DEBIAN_SERVICE_HOME / name for name in _YAMAGI_HOMES),
    ]


def is_in_yamagi_home(folder: Path) -> bool:
    return any(folder.parent.match(name) for name in _YAMAGI_HOMES)


def installed_folders() -> list[Path]:
    folders = [Path.cwd()]
    for home in [Path.cwd(), *engine_homes()]:
        if os.access(home, os.R_OK | os.X_OK):
            folders += sorted(home.iterdir())
    return [
        folder
        for folder in dict.fromkeys(folders)
        if os.access(ModFolder(folder).settings_file, os.F_OK)
    ]


def choose_game_dir() -> Path:
    """The one likely mod folder. It never guesses between several."""
    here = [folder for folder in (Path.cwd(), Path.cwd() / "baseq2") if present_entries(folder)]
    homes = [home / "baseq2" for home in engine_homes() if os.access(home, os.W_OK)]
    found = installed_folders() or here or homes
    if not found and find_real_library("baseq2"):  # Installed, but never started.
        if Path.home().exists() and Path.home().stat().st_uid != 0:  # q2ded refuses root.
            found = [Path.home() / ".yq2/baseq2"]
        elif os.access(_DEBIAN_SERVICE_HOME, os.W_OK):
            found = [_DEBIAN_SERVICE_HOME / ".yq2/baseq2"]
    if not found:
        raise Q2SentryError(
            "found no Quake 2 server. Give its mod folder with --game-dir: for Yamagi, "
            "~/.yq2/baseq2 of the user who runs it; for q2pro or r1q2, the folder that holds "
            f"{Q2PRO_ENTRY}."
        )
    return only_one(found)


def only_one(folders: list[Path]) -> Path:
    if len(folders) > 1:
        listed = "".join(f"\n  {folder}" for folder in folders)
        raise Q2SentryError(f"found several mod folders. Choose one with --game-dir:{listed}")
    return folders[0]


def present_entries(folder: Path) -> list[Path]:
    return [folder / name for name in ENTRIES if os.path.lexists(folder / name)]


def find_real_library(mod: str) -> Path | None:
    """The library that an engine falls back on when the mod folder in its home has none."""
    programs = filter(None, map(shutil.which, ("q2ded", "q2proded", "r1q2ded")))
    roots = [*(Path(program).resolve().parent for program in programs), *map(Path, _SYSTEM_FOLDERS)]
    return next((file for root in roots for file in present_entries(root / mod)), None)
