"""Puts the plugin in a mod folder and takes it out. The folder works at every step in between."""

import itertools
import os
import pwd
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from q2sentry.base.addresses import Endpoint
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.state_dir import StateDir
from q2sentry.install import pairing, search
from q2sentry.install.build import build_plugin
from q2sentry.install.checks import Installation, inspect
from q2sentry.install.libraries import architecture, check_real_library, is_for_windows, is_plugin
from q2sentry.install.mod_folder import DISPLACED_SUFFIX, ModFolder, Owner, displaced
from q2sentry.store.maps import note_game_folders

_DEFAULTS = {"to": "127.0.0.1:27970", "name": "", "enable": "1", "library": ""}
_MAX_NAME = 63
_IF_DENIED = "Run this as root or as the server's user"


@dataclass(frozen=True)
class Removal:
    game_dir: Path
    restored: tuple[Path, ...]
    kept: tuple[Path, ...]  # Displaced files whose place something newer has taken.


def install(
    game_dir: Path | None,
    state_dir: StateDir,
    *,
    real_library: Path | None = None,
    to: str | None = None,
    name: str | None = None,
    user: str | None = None,
    entry: str | None = None,
    built: Path | None = None,
    check_sidecar: bool = False,
) -> Installation:
    """Installs or upgrades. Settings that are not given stay as they were.

    `entry` is the file name to take, where that is not the engine's. `built` saves compiling.
    `check_sidecar` refuses a key that a sidecar on this machine would not take.
    """
    folder = ModFolder((game_dir or search.choose_game_dir()).absolute())
    with (
        attempting(f"install in {folder.path}", _IF_DENIED),
        tempfile.TemporaryDirectory() as scratch,
    ):
        before = folder.settings()
        settings = _DEFAULTS | before | {"state_dir": str(state_dir.path.absolute())}
        if to is not None:
            settings["to"] = _numeric_address(to)
        if name is not None:
            settings["name"] = _server_name(name)
        owner = _owner(folder, user)
        entries = _entries(folder, entry, real_library)
        if entry is None and not folder.plugins():
            _refuse_if_ignored(folder, entries, owner)
        settings["library"] = _library(folder, entries, real_library, settings["library"])

        plugins: dict[Path, Path] = {}
        for file in entries:
            in_the_way = not settings["library"] and not is_plugin(file) and os.path.lexists(file)
            library = file if in_the_way else folder.library_behind(file, settings)
            plugins[file] = built or _build_for(file, library, Path(scratch))
            check_real_library(library, plugins[file])
        if not _is_closed(state_dir):
            if check_sidecar:
                pairing.refuse_second_key(folder, state_dir, Endpoint.parse(settings["to"]))
            key = _key(state_dir)
        elif before.get("state_dir") == settings["state_dir"] and folder.key_file.exists():
            key = _key_in(folder)  # The game's user upgrades what root installed.
        else:
            cure = pairing.as_root(folder, state_dir.path)
            raise Q2SentryError(f"only another user may read {state_dir.key_file}. {cure}")

        if made := _make_folders(folder.path, owner):
            settings["folders_made"] = str(made)
        folder.write_key(key, owner)
        with suppress(OSError):  # Then `doctor` says that the maps are not found.
            mods = [folder.path, folder.library_behind(entries[0], settings).parent]
            note_game_folders(state_dir, [folder.path, *(mod.parent for mod in mods)])
        folder.write_settings(settings, owner)
        for file, plugin in plugins.items():
            _displace(file)
            # Never by overwriting: a running server has the old library mapped.
            with replacing(file, 0o755, owner) as draft:
                draft.write(plugin.read_bytes())
    return inspect(folder.path)


def uninstall(game_dir: Path | None) -> Removal | None:
    """None where there was nothing to take out."""
    found = [game_dir] if game_dir else search.installed_folders()
    if not found:
        return None
    folder = ModFolder(search.only_one(found).absolute())
    with attempting(f"uninstall from {folder.path}", _IF_DENIED):
        settings, plugins = folder.settings(), folder.plugins()
        if not settings and not plugins:
            return None
        for plugin in plugins:
            if not os.path.lexists(displaced(plugin)):
                plugin.unlink()
        restored, kept = [], []
        for original in sorted(folder.path.glob(f"*{DISPLACED_SUFFIX}")):
            place = original.with_suffix("")
            if place in plugins or not os.path.lexists(place):
                restored.append(original.replace(place))
            else:
                kept.append(original)
        folder.key_file.unlink(missing_ok=True)
        folder.bans_file.unlink(missing_ok=True)
        folder.settings_file.unlink(missing_ok=True)
        with suppress(OSError, ValueError):  # The server has put files of its own there.
            for made in [folder.path, *folder.path.parents][: int(settings.get("folders_made", 0))]:
                made.rmdir()
    return Removal(folder.path, tuple(restored), tuple(kept))


def _numeric_address(address: str) -> str:
    """The plugin looks up no names, since that could stall the server."""
    host, port = Endpoint.parse(address).reachable()
    if port == 0:
        raise Q2SentryError("--to needs the port that the sidecar listens on, not 0")
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_DGRAM)
    except (socket.gaierror, UnicodeError):
        raise Q2SentryError(f"cannot find the address of {host!r}") from None
    *_, numeric = min(found, key=lambda entry: entry[0] != socket.AF_INET)  # As the sidecar does.
    return str(Endpoint(str(numeric[0]), port))


def _server_name(name: str) -> str:
    if len(name) > _MAX_NAME or not (name.isascii() and name.isprintable()):
        raise Q2SentryError(f"--name must be at most {_MAX_NAME} printable ASCII characters")
    return name


def _owner(folder: ModFolder, user: str | None) -> Owner | None:
    """Who must be able to read the key. None stands for whoever runs this."""
    if user is not None:
        try:
            account = pwd.getpwnam(user)
        except KeyError:
            raise Q2SentryError(f"there is no user named {user!r}") from None
        return None if account.pw_uid == os.geteuid() else (account.pw_uid, account.pw_gid)
    if os.geteuid() != 0:
        return None
    existing = (
        path.stat() for path in (folder.key_file, *folder.key_file.parents) if path.exists()
    )
    return next(((status.st_uid, status.st_gid) for status in existing if status.st_uid), None)


def _build_for(entry: Path, library: Path, scratch: Path) -> Path:
    """Compiles once for each system and processor."""
    if not is_for_windows(entry):
        plugin = scratch / "plugin.so"
        return plugin if plugin.exists() else build_plugin(plugin)
    bits = architecture(library, windows=True).bits
    if bits not in search.WINDOWS_ENTRIES.get(entry.name.lower(), (bits,)):
        raise Q2SentryError(f"{library} is {bits}-bit, and a server that loads {entry.name} is not")
    plugin = scratch / f"plugin{bits}.dll"
    return plugin if plugin.exists() else build_plugin(plugin, windows_bits=bits)


def _refuse_if_ignored(folder: ModFolder, entries: list[Path], owner: Owner | None) -> None:
    rival = search.found_first_by_q2pro(folder.path, owner[0] if owner else os.geteuid())
    if rival and folder.path / search.Q2PRO_ENTRY in entries:
        raise Q2SentryError(
            f"q2pro finds {rival} first and would ignore {folder.path}. "
            f"Use --game-dir {rival.parent}, or add --as {search.Q2PRO_ENTRY} "
            "if your server does not look there."
        )


def _entries(folder: ModFolder, entry: str | None, real_library: Path | None) -> list[Path]:
    """The files that the plugin must be, for the engine to load it."""
    if entry is not None:
        if "/" in entry or not (entry.endswith(".so") or is_for_windows(Path(entry))):
            raise Q2SentryError("--as takes a file name that ends in .so or .dll, without a folder")
        entries = [folder.path / entry]
        if set(folder.plugins()) - set(entries):
            raise Q2SentryError("the plugin is there under another name. Uninstall it first.")
        return entries
    displaced_before = [kept.with_suffix("") for kept in folder.path.glob(f"*{DISPLACED_SUFFIX}")]
    if installed := sorted({*folder.plugins(), *displaced_before}):
        if folder.settings().get("library"):  # It would replace the mod that q2repro runs.
            return installed
        return installed + search.found_first_by_q2repro(folder.path, installed)
    if real_library and is_for_windows(real_library):
        bits = architecture(real_library, windows=True).bits
        names = [name for name, loaded_by in search.WINDOWS_ENTRIES.items() if bits in loaded_by]
        present = [
            f for f in search.present_windows_entries(folder.path) if f.name.lower() in names
        ]
        return present or [folder.path / name for name in names]
    if search.is_in_yamagi_home(folder.path):
        return [folder.path / search.YAMAGI_ENTRY]
    present = search.present_entries(folder.path)
    # A 32-bit or a Windows build that a mod also ships counts only where there is no other.
    native = [file for file in present if file.name in search.NATIVE_ENTRIES]
    windows = [] if real_library else search.present_windows_entries(folder.path)
    if found := native or present or windows:
        return found
    names = [search.YAMAGI_ENTRY, search.Q2PRO_ENTRY]
    library = real_library or _find_library(folder)
    if library and library.name == search.Q2REPRO_ENTRY:
        names.append(library.name)
    return [folder.path / name for name in names]


def _find_library(folder: ModFolder) -> Path | None:
    for_q2pro = search.is_in_q2pro_home(folder.path)
    return search.find_real_library(folder.path.name, for_q2pro=for_q2pro)


def _library(folder: ModFolder, entries: list[Path], given: Path | None, before: str) -> str:
    """The `library` setting. Empty means the file that the plugin displaces."""
    if given is None and before:
        return before
    if given is None:
        if all(_has_original(entry) for entry in entries):
            return ""
        given = None if is_for_windows(entries[0]) else _find_library(folder)
    if given is None:
        raise Q2SentryError(
            f"found no game library for {folder.path.name}, in {folder.path} or beside a server. "
            "Give the mod's own library with --real-library."
        )
    in_folder = given.parent.resolve() == folder.path.resolve()
    if in_folder and folder.path / given.name in entries:
        return ""
    if is_for_windows(entries[0]) and not in_folder:
        raise Q2SentryError(f"Windows would not find {given}. Put it in {folder.path} first.")
    if "\n" in str(given):
        raise Q2SentryError("the game library's path must not hold a line break")
    return given.name if in_folder else str(given.absolute())


def _has_original(entry: Path) -> bool:
    return os.path.lexists(displaced(entry)) or (os.path.lexists(entry) and not is_plugin(entry))


def _is_closed(state_dir: StateDir) -> bool:
    try:
        state_dir.key_file.open("rb").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _key_in(folder: ModFolder) -> bytes:
    try:
        return folder.key()
    except ValueError:
        raise Q2SentryError(f"{folder.key_file} is damaged. Run this as root.") from None


def _key(state_dir: StateDir) -> bytes:
    is_new = not state_dir.key_file.exists()
    key = state_dir.key(create=True)
    if is_new and os.geteuid() == 0:  # The sidecar's user must be able to read it.
        status = state_dir.path.stat()
        os.chown(state_dir.key_file, status.st_uid, status.st_gid, follow_symlinks=False)
    return key


def _make_folders(path: Path, owner: Owner | None) -> int:
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    for folder in reversed(missing):
        folder.mkdir()
        if owner:
            os.chown(folder, *owner, follow_symlinks=False)
    return len(missing)


def _displace(entry: Path) -> None:
    if not os.path.lexists(entry) or is_plugin(entry):
        return
    kept = displaced(entry)
    if os.path.lexists(kept):  # A mod update has overwritten the plugin. Keep the older one too.
        spares = (kept.with_name(f"{kept.name}.{number}") for number in itertools.count(1))
        kept.rename(next(spare for spare in spares if not os.path.lexists(spare)))
    try:
        os.link(entry, kept, follow_symlinks=False)  # So that the entry is never missing.
    except OSError:
        entry.rename(kept)
