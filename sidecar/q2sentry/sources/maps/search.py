"""Finds a level's map by name and checksum, loose or in an archive."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.text import printable
from q2sentry.sources.maps.archives import ENDINGS, Entry, read_entries, read_entry
from q2sentry.sources.maps.bsp import MAX_BYTES, checksum, read_walls
from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.mesh import read_mesh
from q2sentry.sources.maps.walls import Points, Walls

MAX_NAMESAKES = 16

# Where packages, Steam and the engines put the game's data. Each holds mod folders.
_INSTALLED = (
    "/usr/share/games/quake2",
    "/usr/share/games/quake2-demo",
    "/usr/local/share/games/quake2",
    "/usr/share/quake2",
    "/usr/share/q2pro",
    "/usr/local/share/q2pro",
    "/usr/share/yamagi-quake2",
    "/usr/lib/yamagi-quake2",
    "~/.local/share/Steam/steamapps/common/Quake 2",
    "~/quake2",
    "~/.yq2",
    "~/.local/share/YamagiQ2",
    "~/.q2pro",
    "/var/games/quake2-server/.yq2",
)
# From `quake2/MOD/demos/2026/a.mvd2` up to `quake2`.
_FOLDERS_ABOVE = 4


class MapFile(NamedTuple):
    name: str  # Of the file, with no folder.
    data: bytes
    walls: Walls


class Scenery(NamedTuple):
    """What a replay needs of a map."""

    mesh: str
    walls: Walls

    def holds(self, points: Points) -> NDArray[np.bool_]:
        return self.walls.block(points, points)

    def hides(self, eyes: Points, centres: Points) -> NDArray[np.bool_]:
        return self.walls.hide(eyes, centres)


class _Place(NamedTuple):
    label: str
    path: Path
    entry: Entry


class _Index:
    """A demo's map name is only ever looked up in what the files hold, never used as a path."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.places: dict[str, list[_Place]] = defaultdict(list)
        self.warnings: list[str] = []  # Of files that cannot be used.
        for path in files:
            try:
                with attempting("be read"):
                    self._add(path)
            except Q2SentryError as error:
                self.warnings.append(printable(f"{path} {error}"))

    def _add(self, path: Path) -> None:
        if path.name.startswith("._") or not path.is_file():  # What macOS leaves on other disks.
            return
        if path.suffix.lower() == ".bsp":
            whole = Entry(path.name, 0, path.stat().st_size)
            self.places[_key(path.name)].append(_Place(str(path), path, whole))
            return
        with path.open("rb") as file:
            entries = read_entries(file)
        for entry in entries:
            if entry.name.lower().endswith(".bsp"):
                self.places[_key(entry.name)].append(_Place(f"{path}!{entry.name}", path, entry))


class MapSearch:
    """Looks in all that is below `given`, then around the demo, then in the games' folders."""

    def __init__(self, given: Path | None = None, game_folders: Sequence[Path] = ()) -> None:
        self.given = given
        self._game_folders = game_folders
        self._by_folder: dict[Path, _Index] = {}
        with attempting(f"read the maps in {given}"):
            self._given = _Index(_files_below(given) if given else ())
        self.warnings = self._given.warnings
        self._latest: dict[object, Scenery | None] = {}  # Each player of a level asks for it.

    def walls(self, name: str, wanted_checksum: int | None, demo: Path | None = None) -> Walls:
        """Another version of a map has other walls, so only the checksum's own will do."""
        if wanted_checksum is None:
            raise MapError(printable(f"the demo has no checksum for its map {name}"))
        return self.find(name, wanted_checksum, demo).walls

    def scenery(
        self, name: str, wanted_checksum: int | None, demo: Path | None = None
    ) -> Scenery | None:
        if (key := (name, wanted_checksum, demo)) not in self._latest:
            self._latest = {key: None}
            with suppress(MapError):
                found = self.find(*key)
                self._latest[key] = Scenery(read_mesh(found.data).packed(), found.walls)
        return self._latest[key]

    def find(self, name: str, wanted_checksum: int | None, demo: Path | None = None) -> MapFile:
        """Some engines tell no checksum, and then the first map of that name must do."""
        problems: list[str] = []
        for place in self._places(_key(f"{name}.bsp"), demo):
            if len(problems) == MAX_NAMESAKES:
                problems.append(
                    f"the others are past the limit of {MAX_NAMESAKES} maps of one name"
                )
                break
            try:
                with attempting("be read"):
                    return _read(place, wanted_checksum)
            except Q2SentryError as error:
                problems.append(f"{place.label} {error}")
        raise MapError(printable("; ".join(problems) or self._nowhere(name)))

    def _nowhere(self, name: str) -> str:
        if self.given:
            return f"{self.given} has no {name}.bsp"
        return f"no {name}.bsp is near the demo or in a game's folder; give its folder with --maps"

    def _places(self, key: str, demo: Path | None) -> Iterator[_Place]:
        yield from self._given.places.get(key, ())
        tried = {os.path.realpath(place.path) for place in self._given.places.get(key, ())}
        for folder in dict.fromkeys(_likely_folders(demo, self._game_folders)):
            if folder not in self._by_folder:
                self._by_folder[folder] = _Index(filter(_may_hold_maps, _inside(folder)))
            for place in self._by_folder[folder].places.get(key, ()):
                if os.path.realpath(place.path) not in tried:
                    yield place


def installed_games() -> list[Path]:
    folders = []
    for folder in _INSTALLED:
        with suppress(RuntimeError):  # A container's user may have no home.
            folders.append(Path(folder).expanduser())
    return folders


def _likely_folders(demo: Path | None, game_folders: Sequence[Path]) -> Iterator[Path]:
    """Only where an engine would look, since a demo may lie in a home with a million files."""
    places = (demo.absolute(), demo.resolve()) if demo else ()  # It may be a link.
    above = [folder for place in places for folder in place.parents[:_FOLDERS_ABOVE]]
    mods = [each for folder in above for each in (folder, *_inside(folder, "baseq2"))]
    mods += [mod for game in game_folders for mod in (game, *_inside(game))]
    for mod in mods:
        yield mod
        yield from _inside(mod, "maps")


def _inside(folder: Path, name: str | None = None) -> list[Path]:
    """Nothing for what is no readable folder. `name` picks entries, whatever their case."""
    with suppress(OSError):
        return sorted(each for each in folder.iterdir() if name in (None, each.name.lower()))
    return []


def _may_hold_maps(path: Path) -> bool:
    return path.suffix.lower() in (".bsp", *ENDINGS)


def _key(name: str) -> str:
    return PureWindowsPath(name).name.lower()  # It takes either kind of slash.


def _files_below(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    next(folder.iterdir(), None)  # Raises what the walk would pass over.
    files: list[Path] = []
    entered = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
        else:
            entered.add(real)
            files += filter(_may_hold_maps, (Path(parent, name) for name in names))
    return sorted(files)


def _read(place: _Place, wanted_checksum: int | None) -> MapFile:
    if place.entry.size > MAX_BYTES:
        raise MapError(f"is larger than the limit of {MAX_BYTES >> 20} MiB")
    with place.path.open("rb") as file:
        data = read_entry(file, place.entry)
    walls = read_walls(data)
    if wanted_checksum is not None and (found := checksum(data)) != wanted_checksum:
        raise MapError(f"is another version: its checksum is {found}, not {wanted_checksum}")
    return MapFile(_key(place.entry.name), data, walls)
