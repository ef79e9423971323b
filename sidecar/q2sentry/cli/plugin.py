"""`q2sentry plugin install`, `uninstall` and `build`."""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.text import printable
from q2sentry.cli.options import StateDirOption, find_endpoint, find_state_dir

plugin = typer.Typer(
    no_args_is_help=True, help="Put the plugin into a game server, or take it out."
)

GameDirOption = Annotated[
    Path | None,
    typer.Option(metavar="D", help="The mod folder that the engine searches, like ~/.yq2/baseq2."),
]


@plugin.command()
def install(
    game_dir: GameDirOption = None,
    real_library: Annotated[
        Path | None, typer.Option(metavar="F", help="The mod's own game library.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The sidecar's UDP address.")
    ] = None,
    state_dir: StateDirOption = None,
    name: Annotated[
        str | None, typer.Option(metavar="N", help="This server's name, in place of HOST:PORT.")
    ] = None,
    user: Annotated[
        str | None,
        typer.Option(metavar="U", help="The server's user, if that is not the folder's owner."),
    ] = None,
    entry: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="FILE", help="The file name to take: behind a proxy, or a DLL."
        ),
    ] = None,
) -> None:
    """Build the plugin and install or upgrade it. Finds by itself what is not given."""
    from q2sentry import install as installer
    from q2sentry.install.libraries import is_for_windows

    # An upgrade stays with its sidecar, whoever runs it and whatever their own settings are.
    before = installer.inspect(game_dir).settings
    if state_dir is None and "state_dir" in before and _may_exist(Path(before["state_dir"])):
        state_dir = Path(before["state_dir"])
    state = find_state_dir(state_dir)
    if to is None and "to" not in before:
        to = str(find_endpoint(None, "listen", state))
    had_key = _may_exist(state.key_file)
    done = installer.install(
        game_dir,
        state,
        real_library=real_library,
        to=to,
        name=name,
        user=user,
        entry=entry,
        check_sidecar=True,
    )
    for file in done.plugins:
        _say(f"Installed {file}")
    _say(f"  game library: {done.real_library}")
    _say(f"  sidecar:      {done.settings['to']}, with the key from {state.path}")
    if not had_key:
        _say(
            f"That key is new: the sidecar must run with --state-dir {state.path}. If it will run "
            "as another user, start it and run this again."
        )
    if any(map(is_for_windows, done.plugins)) and done.settings["to"].startswith(("127.", "[::1]")):
        _say(
            "Warning: that address is the Windows machine's own. If the sidecar runs on another, "
            "set its `listen` to an address that Windows can reach, and give that as --to.",
            err=True,
        )
    for problem in done.problems:
        _say(f"Warning: {problem.what}. To mend it, {problem.cure}.", err=True)
    _say("Restart the game server, then type `sv q2sentry` on its console to check.")


@plugin.command()
def uninstall(game_dir: GameDirOption = None) -> None:
    """Take the plugin out, and put back what was there."""
    from q2sentry import install as installer

    removal = installer.uninstall(game_dir)
    if removal is None:
        _say(
            f"The plugin is not installed in {game_dir}."
            if game_dir
            else "Found no plugin in the usual places. Give the mod folder with --game-dir."
        )
        return
    _say(f"Removed the plugin from {removal.game_dir}")
    for file in removal.restored:
        _say(f"  restored {file.name}")
    for file in removal.kept:
        _say(f"  kept {file.name}, since a newer {file.stem} has taken its place")
    _say("A running server keeps the plugin until it restarts.")


@plugin.command()
def build(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="Where to save it. A name in .dll is for Windows."),
    ] = Path("q2sentry.so"),
) -> None:
    """Only build the plugin, as for a game's container. It loads on older distributions too."""
    from q2sentry import install as installer

    installer.save_plugin(file)
    _say(f"Built {file}")


def _may_exist(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:  # It is the sidecar's user's.
        return True


def _say(line: str, *, err: bool = False) -> None:
    typer.echo(printable(line), err=err)
