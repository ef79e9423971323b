"""`q2sentry user add`, `remove` and `list`. They work while the sidecar is stopped too."""

import json
import os
from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption

if TYPE_CHECKING:
    from q2sentry.cli.client import Client
    from q2sentry.service.accounts import Accounts

user = typer.Typer(no_args_is_help=True, help="Add, remove and list accounts.")

NameArgument = Annotated[str, typer.Argument(metavar="NAME")]


class Role(StrEnum):
    viewer = "viewer"
    moderator = "moderator"
    admin = "admin"


@user.command()
def add(
    name: NameArgument,
    role: Annotated[
        Role,
        typer.Option(
            help="A viewer reads. A moderator also decides, kicks and bans. "
            "Only an admin sees addresses."
        ),
    ],
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Add an account, and print its token. That is shown only once."""
    from q2sentry.moderation.accounts import checked_name

    body = {"name": checked_name(name), "role": role.value}

    async def directly(accounts: "Accounts", actor: str) -> Any:
        account, token = await accounts.add(name, role.value, actor)
        return account.as_record() | {"token": token, "link": None}

    added = _either_way(
        (state_dir, http, config),
        lambda client: client.act("POST", "/v1/users", body),
        directly,
        create=True,
    )
    if as_json:
        print(json.dumps(added))
        return
    print(f"Added {added['name']} as {added['role']}. Their token is not shown again:\n")
    print(f"    {added['token']}\n")
    if added["link"]:
        print(f"This link signs them in once, within an hour:\n\n    {added['link']}\n")


@user.command()
def remove(
    name: NameArgument,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Remove an account, and sign its browsers out."""
    from q2sentry.cli.client import route

    async def directly(accounts: "Accounts", actor: str) -> Any:
        return (await accounts.remove(name, actor)).as_record()

    if not name.strip():
        raise typer.BadParameter("say which account to remove")
    removed = _either_way(
        (state_dir, http, config),
        lambda client: client.act("DELETE", route("/v1/users", name)),
        directly,
    )
    print(json.dumps(removed) if as_json else f"Removed {removed['name']}.")


@user.command("list")
def list_accounts(
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """List the accounts."""
    from q2sentry.base.terminal import print_table
    from q2sentry.cli.listings import when

    async def directly(accounts: "Accounts", _: str) -> Any:
        return {"users": [account.as_record() for account in accounts]}

    listed = _either_way(
        (state_dir, http, config), lambda client: client.act("GET", "/v1/users"), directly
    )
    if as_json:
        print(json.dumps(listed))
    elif listed["users"]:
        rows = ((u["name"], u["role"], when(u["added_at"]), u["added_by"]) for u in listed["users"])
        print_table(("Name", "Role", "Added", "By"), rows)
    else:
        print("There are no accounts. The two token files work without one.")


def _either_way(
    where: tuple[Path | None, str | None, Path | None],
    by_http: Callable[["Client"], Any],
    directly: Callable[["Accounts", str], Awaitable[Any]],
    *,
    create: bool = False,
) -> Any:
    """Through the sidecar if it runs, or else in its database."""
    import asyncio
    import logging
    import sys

    from q2sentry.cli.client import Client, NoAnswer, local_actor
    from q2sentry.service import instance
    from q2sentry.service.accounts import while_stopped

    client, has_address = Client(*where), where[1] is not None
    if instance.is_running(client.state):
        return by_http(client)
    if has_address and client.has_token():  # Its state directory may be elsewhere, as in Docker.
        try:
            return by_http(client)
        except NoAnswer:
            if not os.access(client.state.database_file, os.F_OK):
                raise

    async def work() -> Any:
        async with while_stopped(client.state, create=create) as accounts:
            return await directly(accounts, actor)

    actor = local_actor()
    logging.disable(logging.ERROR)  # The database's complaints come as the error, once.
    answer = asyncio.run(work())
    print(f"No sidecar is running, so this used {client.state.path} directly.", file=sys.stderr)
    return answer
