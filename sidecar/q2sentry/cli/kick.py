"""`q2sentry kick`."""

from typing import Annotated
from urllib.parse import quote

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption


def kick(
    player_id: Annotated[str, typer.Argument(metavar="ID", help="From `q2sentry status`.")],
    ban_minutes: Annotated[
        float | None, typer.Option(min=0, help="Also keep their address out for this long.")
    ] = None,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Kick a player. Succeeds only once the plugin confirms that they have gone."""
    from q2sentry.cli.client import Client

    path = f"/v1/players/{quote(player_id, safe='', errors='replace')}/kick"
    done = Client(state_dir, http, config).act("POST", path, {"ban_minutes": ban_minutes})
    ban = f", and banned for {done['ban_minutes']:g} minutes" if done["ban_minutes"] else ""
    print(f"Kicked {done['name']!r} from {done['server']!r}{ban}.")
