"""`q2sentry kick`."""

from types import SimpleNamespace
from typing import Annotated

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption


def kick(
    who: Annotated[
        str, typer.Argument(metavar="PLAYER", help="A name, an id, or the start of either.")
    ],
    ban_minutes: Annotated[
        float | None, typer.Option(min=0, help="Also keep their address out for this long.")
    ] = None,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="The player is told this.")] = "",
) -> None:
    """Kick a player. Succeeds only once the plugin confirms that they have gone."""
    from q2sentry.cli.client import Client
    from q2sentry.moderation.visits import meant

    client = Client(state_dir, http, config)
    players = [SimpleNamespace(**each) for each in client.act("GET", "/v1/players")["players"]]
    if not (player := meant(who, players)):
        raise Q2SentryError(f"no player has the name or id {who!r}; `q2sentry status` lists them")
    body = {"ban_minutes": ban_minutes} | ({"reason": reason} if reason else {})
    done = client.act("POST", f"/v1/players/{player.id}/kick", body)
    ban = f", and banned for {done['ban_minutes']:g} minutes" if done["ban_minutes"] else ""
    print(f"Kicked {done['name']!r} from {done['server']!r}{ban}.")
