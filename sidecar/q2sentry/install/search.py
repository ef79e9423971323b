"""Where the engines look for a game library."""

import os
import platform
import pwd
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from q2sentry.base.errors import Q2SentryError
from q2sentry.install.libraries import is_for_rerelease, is_plugin
from q2sentry.install.mod_folder import ModFolder

YAMAGI_ENTRY = "game.so"
_CPU = {"aarch64": "arm64", "i686": "i386", "armv7l": "arm"}.get(
    platform.machine(), platform.machine()
)
Q2PRO_ENTRY = f"game{_CPU}.so"  # Also r1q2's.
Q2REPRO_ENTRY = f"game_{_CPU}.so"  # It tries this before q2pro's.
NATIVE_ENTRIES = (YAMAGI_ENTRY, Q2PRO_ENTRY, Q2REPRO_ENTRY)
ENTRIES = tuple(dict.fromkeys([*NATIVE_ENTRIES, "gamei386.so"]))
# With the bits of the server that loads each. Yamagi's name is the same for both.
WINDOWS_ENTRIES = {
    "game.dll": (32, 64),
    "gamex86.dll": (32,),
    "gamex86_64.dll": (64,),
    "game_x86.dll": (32,),
    "game_x64.dll": (64,),
}
# What q2repro tries before each of q2pro's names.
_TRIED_FIRST = {
    Q2PRO_ENTRY: Q2REPRO_ENTRY,
    "gamex86.dll": "game_x86.dll",
    "gamex86_64.dll": "game_x64.dll",
}

_DEBIAN_SERVICE_HOME = Path("/var/games/quake2-server")
_YAMAGI_HOMES = (".yq2", ".local/share/YamagiQ2")
_Q2PRO_HOME = ".q2pro"
_PROGRAMS = ("q2ded", "q2proded", "q2reproded", "r1q2ded")
_SYSTEM_FOLDERS = (
    "/usr/lib/yamagi-quake2",
    "/usr/lib/games/yamagi-quake2",
    "/usr/share/games/quake2",
    "/usr/lib/q2pro",
    "/usr/local/lib/q2pro",
    "/usr/lib/q2repro",
    "/usr/local/lib/q2repro",
)


def engine_homes() -> list[Path]:
    """The folders that may hold mod folders which an engine searches before any other."""
    return [
        *(Path.home() / name for name in (*_YAMAGI_HOMES, _Q2PRO_HOME)),
        *(_DEBIAN_SERVICE_HOME / name for name in _YAMAGI_HOMES),
    ]


def is_in_yamagi_home(folder: Path) -> bool:
    return any(folder.parent.match(name) for name in _YAMAGI_HOMES)


def is_in_q2pro_home(folder: Path) -> bool:
    return folder.parent.name == _Q2PRO_HOME


def found_first_by_q2pro(folder: Path, uid: int) -> Path | None:
    """A q2pro that is installed for the whole system searches its user's home before `folder`."""
    if any(os.access(folder.parent / program, os.F_OK) for program in _PROGRAMS):
        return None
    homes = [Path.home()]
    with suppress(KeyError):
        homes.append(Path(pwd.getpwuid(uid).pw_dir))
    for rival in (home / _Q2PRO_HOME / folder.name / Q2PRO_ENTRY for home in homes):
        if os.access(rival, os.F_OK) and rival.parent.resolve() != folder.resolve():
            return None if is_plugin(rival) else rival
    return None


def found_first_by_q2repro(folder: Path, plugins: list[Path]) -> list[Path]:
    """The libraries that it would load instead of those, and that the plugin could watch."""
    names = {_TRIED_FIRST.get(plugin.name.lower()) for plugin in plugins}
    rivals = (file for file in _inside([folder]) if file.name.lower() in names)
    return [file for file in rivals if file not in plugins and not is_for_rerelease(file)]


def _inside(folders: Iterable[Path]) -> list[Path]:
    readable = (f for f in folders if os.access(f, os.R_OK | os.X_OK) and f.is_dir())
    return [child for folder in readable for child in sorted(folder.iterdir())]


def installed_folders() -> list[Path]:
    folders = dict.fromkeys([Path.cwd(), *_inside([Path.cwd(), *engine_homes()])])
    return [folder for folder in folders if os.access(ModFolder(folder).settings_file, os.F_OK)]


def _holds_library(folder: Path) -> bool:
    return bool(present_entries(folder) or present_windows_entries(folder))


def _likely_folders() -> list[Path]:
    if _holds_library(Path.cwd()):
        return [Path.cwd()]
    homes = [home for home in engine_homes() if os.access(home, os.W_OK)]
    if here := list(filter(_holds_library, _inside([Path.cwd()]))):
        return list(dict.fromkeys([*here, *filter(_holds_library, _inside(homes))]))
    # An engine makes a folder in its home for each mod that it has run.
    used = [mod for mod in _inside(homes) if _holds_library(mod) or find_real_library(mod.name)]
    return used or [home / "baseq2" for home in homes]


def choose_game_dir() -> Path:
    """The one likely mod folder. It never guesses between several."""
    found = installed_folders() or _likely_folders()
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


def present_windows_entries(folder: Path) -> list[Path]:
    return [file for file in _inside([folder]) if file.name.lower() in WINDOWS_ENTRIES]


def find_real_library(mod: str, *, for_q2pro: bool = False) -> Path | None:
    """The library that an engine falls back on when the mod folder in its home has none."""
    programs = filter(None, map(shutil.which, _PROGRAMS))
    roots = [*(Path(program).resolve().parent for program in programs), *map(Path, _SYSTEM_FOLDERS)]
    found = [file for root in roots for file in present_entries(root / mod)]
    return min(found, key=lambda file: (file.name == YAMAGI_ENTRY) == for_q2pro, default=None)
