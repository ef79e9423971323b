"""`q2sentry kick`."""

from typing import Annotated

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption


def kick(
    who: Annotated[
        str,
        typer.Argument(
            metavar="PLAYER",
            help="A name, an id or an address. Without a ban, the start of a name or id will do.",
        ),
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
    from q2sentry.moderation.targets import find_player

    client = Client(state_dir, http, config)
    bans = ban_minutes
    if bans is None:
        servers = client.act("GET", "/v1/automatic-kicking")["servers"]
        bans = max((server["ban_minutes"] for server in servers), default=0)
    player_id = find_player(who, client.act("GET", "/v1/players")["players"], exactly=bans > 0)
    body = {"ban_minutes": ban_minutes} | ({"reason": reason} if reason else {})
    done = client.act("POST", f"/v1/players/{player_id}/kick", body)
    ban = f", and banned for {done['ban_minutes']:g} minutes" if done["ban_minutes"] else ""
    print(f"Kicked {done['name']!r} from {done['server']!r}{ban}.")
