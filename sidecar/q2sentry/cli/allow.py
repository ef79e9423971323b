"""`q2sentry allow`."""

from typing import Annotated

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption, YesOption


def allow(
    who: Annotated[
        str | None,
        typer.Argument(
            metavar="[ADDRESS|NETWORK|ID]", help="Without it, the allowlist is printed."
        ),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the entry off instead.")] = False,
    note: Annotated[str, typer.Option(help="Who this is, for your own memory.")] = "",
    yes: YesOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Never kick players from an address or network. They are still judged and shown."""
    from q2sentry.base.terminal import print_table
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.questions import confirming

    if remove and not who:
        raise typer.BadParameter("say which address or network to remove")
    client = Client(state_dir, http, config)
    if who and remove:
        client.act("DELETE", route("/v1/allowlist", who))
        print(f"{who} is no longer on the allowlist.")
    elif who:
        body = {"network": who, "note": note}
        entry = confirming(
            lambda sure: client.act("POST", "/v1/allowlist", body | {"confirm": sure}), yes=yes
        )
        print(f"Players from {entry['network']} will be shown, but never kicked.")
    elif entries := client.act("GET", "/v1/allowlist")["allowlist"]:
        rows = [(entry["network"], entry["added_by"], entry["note"]) for entry in entries]
        print_table(("Network", "Added by", "Note"), rows)
    else:
        print("The allowlist is empty.")
