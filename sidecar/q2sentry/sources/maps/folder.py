"""Finds maps by name and checksum in a folder, loose or in .pak archives."""

import os
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.text import printable
from q2sentry.sources.maps.bsp import MAX_BYTES, checksum, read_walls
from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.pak import read_entries
from q2sentry.sources.maps.walls import Walls

MAX_NAMESAKES = 16


class _Place(NamedTuple):
    label: str
    path: Path
    offset: int
    size: int


class MapFolder:
    """A demo's map name is only ever looked up in what the folder holds, never used as a path."""

    def __init__(self, folder: Path) -> None:
        self.warnings: list[str] = []  # Of files that cannot be used.
        self._folder = folder
        self._places: dict[str, list[_Place]] = defaultdict(list)
        with attempting(f"read the maps in {folder}"):
            files = [folder] if folder.is_file() else _files_below(folder)
        for path in files:
            try:
                with attempting("be read"):
                    self._add(path)
            except Q2SentryError as error:
                self.warnings.append(printable(f"{path} {error}"))

    def walls(self, name: str, wanted_checksum: int | None) -> Walls:
        """Another version of a map has other walls, so only the checksum's own will do."""
        if wanted_checksum is None:
            raise MapError(printable(f"the demo has no checksum for its map {name}"))
        problems, places = [], self._places.get(_key(f"{name}.bsp"), [])
        for place in places[:MAX_NAMESAKES]:
            try:
                with attempting("be read"):
                    return _read(place, wanted_checksum)
            except Q2SentryError as error:
                problems.append(f"{place.label} {error}")
        if len(places) > MAX_NAMESAKES:
            problems.append(f"the others are past the limit of {MAX_NAMESAKES} maps of one name")
        raise MapError(printable("; ".join(problems) or f"{self._folder} has no {name}.bsp"))

    def _add(self, path: Path) -> None:
        if path.name.startswith("._") or not path.is_file():  # What macOS leaves on other disks.
            return
        if path.suffix.lower() == ".bsp":
            self._places[_key(path.name)].append(_Place(str(path), path, 0, path.stat().st_size))
        elif path.suffix.lower() == ".pak":
            with path.open("rb") as file:
                entries = read_entries(file)
            for name, offset, size in entries:
                if name.lower().endswith(".bsp"):
                    self._places[_key(name)].append(_Place(f"{path}!{name}", path, offset, size))


def _key(name: str) -> str:
    return PureWindowsPath(name).name.lower()  # It takes either kind of slash.


def _files_below(folder: Path) -> list[Path]:
    next(folder.iterdir(), None)  # Raises what the walk would pass over.
    files, entered = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
        else:
            entered.add(real)
            files += [Path(parent, n) for n in names if n.lower().endswith((".bsp", ".pak"))]
    return sorted(files)


def _read(place: _Place, wanted_checksum: int) -> Walls:
    if place.size > MAX_BYTES:
        raise MapError(f"is larger than the limit of {MAX_BYTES >> 20} MiB")
    with place.path.open("rb") as file:
        file.seek(place.offset)
        data = file.read(place.size)
    if len(data) < place.size:
        raise MapError("is cut short")
    walls = read_walls(data)
    if (found := checksum(data)) != wanted_checksum:
        raise MapError(f"is another version: its checksum is {found}, not {wanted_checksum}")
    return walls
