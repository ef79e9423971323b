"""The checks behind `q2sentry doctor`, in the order in which one fault causes the next."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from q2sentry import install
from q2sentry.base.addresses import Endpoint, is_loopback
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.cli.client import Client
from q2sentry.cli.options import find_endpoint
from q2sentry.install import pairing
from q2sentry.service import discord
from q2sentry.settings import Settings, find_config, load_settings
from q2sentry.store.maps import own_folder
from q2sentry.store.models import choose_models


class Result(NamedTuple):
    part: str
    finding: str
    cure: str | None = None  # None when all is well; empty when the finding says it all.
    harmless: bool = False  # Detection works all the same.


def diagnose(
    state_dir: Path | None,
    http: str | None,
    config: Path | None,
    game_dir: Path | None,
    *,
    test_webhook: bool = False,
) -> Iterator[Result]:
    try:
        settings = load_settings(config, state_dir=state_dir)
    except Q2SentryError as error:
        yield Result("settings", str(error), "correct it; docs/settings.md lists every setting")
        return
    yield Result("settings", f"from {find_config(config) or 'the defaults and the environment'}")
    yield _model(settings)

    state, key = StateDir(settings.state_dir), None
    listen = find_endpoint(None, "listen", state, config)
    try:
        key = state.key()
        yield _key(state)
    except Q2SentryError as error:
        yield _no_key(error, listen)

    status, no_answer = None, ""
    try:
        status = Client(state.path, http, config).read("/v1/status")
    except Q2SentryError as error:
        no_answer = str(error)
    fed = bool(
        status and any(server["up"] and not server["replay"] for server in status["servers"])
    )
    yield from _plugin(
        install.inspect(game_dir), key, listen, may_be_elsewhere=fed and not game_dir
    )
    yield from _feed(status) if status else [Result("sidecar", no_answer, "")]
    if status:
        yield from _maps(Client(state.path, http, config), state)
    if test_webhook:
        yield _webhook(settings)


def _maps(client: Client, state: StateDir) -> Iterator[Result]:
    """Only the sidecar can tell which folders it may read."""
    try:
        maps = client.read("/v1/maps")["maps"]
    except Q2SentryError as error:
        yield Result("maps", f"not checked: {error}", "", harmless=True)
        return
    if found := [each["name"] for each in maps if each["found"]]:
        yield Result("maps", f"replays have the walls of {', '.join(found)}")
    if missing := [each["name"] for each in maps if not each["found"]]:
        yield Result(
            "maps",
            f"the sidecar does not find {', '.join(missing)}, so replays there have no walls",
            f"copy the server's .pak and .bsp files into {own_folder(state)}",
            harmless=True,
        )


def _webhook(settings: Settings) -> Result:
    cure = "copy the webhook's URL from the channel's settings in Discord into discord_webhook"
    if not settings.discord_webhook:
        return Result("webhook", "none is set", cure)
    text = "This is a test from `q2sentry doctor`. New cases will be posted here."
    try:
        asyncio.run(discord.post(settings.discord_webhook.get_secret_value(), text))
    except discord.Undelivered as error:
        return Result("webhook", str(error), cure if error.blames_the_url else "")
    return Result("webhook", "Discord took a test message")


def _model(settings: Settings) -> Result:
    try:
        return Result("model", choose_models(settings, None, None).describe())
    except Q2SentryError as error:
        return Result(
            "model",
            str(error).partition("\n")[0],
            "replace the file, or remove it to use the shipped one",
        )


def _no_key(error: Q2SentryError, listen: Endpoint) -> Result:
    uid = pairing.listening_user(listen)
    if uid is None or uid == os.geteuid():
        return Result("key", str(error), "")
    return Result(
        "key",
        f"not checked, since the sidecar runs as {pairing.user_called(uid)}",
        f"run this as root, with --game-dir and --state-dir {pairing.usual_state_dir(uid)}",
    )


def _key(state: StateDir) -> Result:
    if state.key_file.stat().st_mode & 0o007 and state.path.stat().st_mode & 0o001:
        return Result("key", f"every user may read {state.key_file}", f"chmod 600 {state.key_file}")
    if not os.access(state.path, os.W_OK):
        cure = "let the sidecar's user write to it, and run this as that user"
        return Result("key", f"{state.path} is read-only, so no case can be saved", cure)
    return Result("key", str(state.key_file))


def _plugin(
    found: install.Installation, key: bytes | None, listen: Endpoint, *, may_be_elsewhere: bool
) -> Iterator[Result]:
    if found.game_dir is None and may_be_elsewhere:
        yield Result("plugin", "not found here, but one is feeding; --game-dir would check it")
        return
    again = f"run `q2sentry plugin install --game-dir {found.game_dir}`"
    faults = [Result("plugin", problem.what, problem.cure) for problem in found.problems]
    if found.key and key and found.key != key:
        faults.append(
            Result("plugin", "its key is not the sidecar's", f"{again}, and restart the game")
        )
    if (to := found.settings.get("to")) and not _reaches(to, listen):
        finding = f"it sends to {to}, but the sidecar listens on {listen}"
        faults.append(Result("plugin", finding, f"{again} with --to {listen}"))
    yield from faults or [Result("plugin", f"in {found.game_dir}, before {found.real_library}")]


def _reaches(to: str, listen: Endpoint) -> bool:
    try:
        target = Endpoint.parse(to)
    except Q2SentryError:
        return False
    # Only the feed itself can tell whether another host's address leads here.
    return target.port == listen.port or not is_loopback(target.host)


def _feed(status: dict[str, Any]) -> Iterator[Result]:
    yield Result("sidecar", f"version {status['version']} is running, with model {status['model']}")
    for server in status["servers"]:
        if server["up"] and server["observing"] and not server["blind"]:
            yield Result("feed", f"{server['name']!r} is live, with {server['players']} player(s)")
    for problem in status["problems"]:
        finding, _, cure = problem.partition("; ")
        yield Result("problem", finding, cure)
