"""Where a sidecar looks for maps: its own folder, and those of the games that feed it."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from q2sentry.base.files import replacing
from q2sentry.base.state_dir import StateDir
from q2sentry.sources.maps import MapSearch, installed_games
from q2sentry.sources.maps.bsp import checksum


def own_folder(state: StateDir) -> Path:
    return state.path / "maps"


def map_search(state: StateDir) -> MapSearch:
    """It sees the files as they are now."""
    own = own_folder(state)
    given = own if os.access(own, os.R_OK | os.X_OK) else None
    return MapSearch(given, [*_game_folders(state), *installed_games()])


def note_game_folders(state: StateDir, folders: Iterable[Path]) -> None:
    """Each is a mod folder or holds some. The latest come first. Raises OSError."""
    known = dict.fromkeys([*folders, *filter(os.path.isdir, _game_folders(state))])
    with replacing(_list_file(state), 0o644) as file:
        file.write(b"".join(os.fsencode(folder) + b"\n" for folder in known))


def keep_map(state: StateDir, file_name: str, data: bytes) -> None:
    """Beside any other version of it. Raises OSError."""
    folder = own_folder(state) / f"{checksum(data) & 0xFFFFFFFF:08x}"
    with replacing(folder / file_name, 0o644) as file:
        file.write(data)


def _list_file(state: StateDir) -> Path:
    return state.path / "game_folders"


def _game_folders(state: StateDir) -> list[Path]:
    with contextlib.suppress(OSError):
        lines = _list_file(state).read_bytes().splitlines()
        return [Path(os.fsdecode(line)) for line in lines if line]
    return []
