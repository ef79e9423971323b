"""Looks at an installation, and says what would keep it from working."""

import os
import pwd
from dataclasses import dataclass, field
from pathlib import Path

from q2sentry.base.errors import Q2SentryError
from q2sentry.install import search
from q2sentry.install.libraries import check_real_library, is_plugin
from q2sentry.install.mod_folder import DISPLACED_SUFFIX, ModFolder, displaced


@dataclass(frozen=True)
class Problem:
    what: str
    cure: str


@dataclass(frozen=True)
class Installation:
    game_dir: Path | None  # None where the plugin is not installed.
    looked_in: tuple[Path, ...]
    plugins: tuple[Path, ...] = ()
    real_library: Path | None = None
    settings: dict[str, str] = field(default_factory=dict)  # to, name, enable, library, state_dir
    key: bytes | None = field(default=None, repr=False)
    problems: tuple[Problem, ...] = ()


def inspect(game_dir: Path | None = None) -> Installation:
    """Changes nothing and raises nothing. Without `game_dir`, takes the first that it finds."""
    looked_in = (game_dir,) if game_dir else (Path.cwd(), *search.engine_homes())
    path = game_dir or next(iter(search.installed_folders()), None)
    try:
        if path and (ModFolder(path).settings() or ModFolder(path).plugins()):
            return _inspect(ModFolder(path.absolute()), looked_in)
        problem = Problem(
            f"the plugin is not installed in {', '.join(map(str, looked_in))}",
            "run `q2sentry plugin install`, or give the mod folder with --game-dir",
        )
    except OSError as error:
        problem = Problem(f"cannot read {path}: {error.strerror}", "run this as the server's user")
    return Installation(None, looked_in, problems=(problem,))


def _inspect(folder: ModFolder, looked_in: tuple[Path, ...]) -> Installation:
    again = f"run `q2sentry plugin install --game-dir {folder.path}`"
    settings, plugins = folder.settings(), folder.plugins()
    problems = []
    if not settings:
        problems.append(Problem(f"{folder.settings_file} is missing", again))
    if settings.get("enable") == "0":
        problems.append(
            Problem("the plugin is switched off", f"set enable = 1 in {folder.settings_file}")
        )

    overwritten = [
        entry
        for kept in sorted(folder.path.glob(f"*{DISPLACED_SUFFIX}"))
        if not is_plugin(entry := kept.with_suffix(""))
    ]
    if overwritten or not plugins:
        where = overwritten[0] if overwritten else folder.path
        problems.append(Problem(f"the plugin is gone from {where}, as after a mod update", again))

    libraries = [folder.library_behind(plugin, settings) for plugin in plugins]
    for plugin, library in zip(plugins, libraries, strict=True):
        try:
            check_real_library(library, plugin)
        except Q2SentryError as error:
            problems.append(Problem(str(error), f"{again} with --real-library"))

    key = None
    try:
        key = folder.key()
        problems += _access_problems(folder, libraries, again)
    except PermissionError:
        problems.append(Problem(f"cannot read {folder.key_file}", "run this as the server's user"))
    except (OSError, ValueError):
        problems.append(Problem(f"{folder.key_file} is missing or damaged", again))

    if rival := _found_first(folder.path, libraries):
        problems.append(
            Problem(
                f"Yamagi's server finds {rival} first and would ignore this folder",
                f"install into ~/.yq2/{folder.path.name} of the user who runs it",
            )
        )
    problems += _q2pro_problems(folder, plugins)
    first = libraries[0] if libraries else None
    unique = tuple(dict.fromkeys(problems))
    return Installation(folder.path, looked_in, tuple(plugins), first, settings, key, unique)


def _found_first(folder: Path, libraries: list[Path]) -> Path | None:
    """Yamagi searches its home, then beside its program, and only then its data directory."""
    for_q2pro = displaced(folder / search.Q2PRO_ENTRY).exists()
    if for_q2pro or search.is_in_yamagi_home(folder) or not is_plugin(folder / search.YAMAGI_ENTRY):
        return None
    if os.access(folder.parent / "q2ded", os.F_OK):
        return None
    for library in filter(None, [*libraries, search.find_real_library(folder.name)]):
        if library.parent.name == folder.name and os.access(library.parents[1] / "q2ded", os.F_OK):
            return library
    return None


def _q2pro_problems(folder: ModFolder, plugins: list[Path]) -> list[Problem]:
    problems = []
    if folder.path / search.Q2PRO_ENTRY in plugins and (
        rival := search.found_first_by_q2pro(folder.path, plugins[0].stat().st_uid)
    ):
        problems.append(
            Problem(
                f"q2pro finds {rival} first and would ignore this folder",
                f"run `q2sentry plugin install --game-dir {rival.parent}`",
            )
        )
    for rival in search.found_first_by_q2repro(folder.path, plugins):
        problems.append(
            Problem(
                f"a server that loads {rival} would not load the plugin",
                "uninstall the plugin and install it again",
            )
        )
    return problems


def _access_problems(folder: ModFolder, libraries: list[Path], again: str) -> list[Problem]:
    key = folder.key_file.stat()
    problems = []
    if key.st_mode & 0o007:
        problems.append(Problem(f"every user may read {folder.key_file}", again))
    if key.st_uid == 0 and not key.st_mode & 0o044:
        problems.append(
            Problem(
                f"only root may read {folder.key_file}, and a game server should not run as root",
                f"{again} with --user and the name of the server's user",
            )
        )
    return problems + [
        Problem(f"the server's user may not read {library}", "move it, or open up its folders")
        for library in libraries
        if not _may_read(key.st_uid, library)
    ]


def _may_read(uid: int, file: Path) -> bool:
    """By the mode bits. True where there is no telling."""
    try:
        user = pwd.getpwuid(uid)
        groups = os.getgrouplist(user.pw_name, user.pw_gid)
        file = file.resolve()
        needs = [(file.stat(), 0o4), *((parent.stat(), 0o1) for parent in file.parents)]
    except (KeyError, OSError):
        return True
    return uid == 0 or all(
        status.st_mode & bit << (6 if status.st_uid == uid else 3 if status.st_gid in groups else 0)
        for status, bit in needs
    )
