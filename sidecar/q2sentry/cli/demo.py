"""`q2sentry demo`."""

import contextlib
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer


def demo(
    http: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where the pages are; port 0 is any free one.")
    ] = "127.0.0.1:0",
    report: Annotated[
        Path, typer.Option(metavar="F", help="Where to save the evidence page.")
    ] = Path("q2sentry-demo.html"),
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Use no q2ded, even if there is one.")
    ] = False,
    linger: Annotated[
        bool | None, typer.Option(help="Keep the pages up afterwards. Default: at a terminal.")
    ] = None,
) -> None:
    """Show three cheats, their replays and a ban, with simulated players and no game data."""
    import asyncio
    import logging

    from q2sentry.demo.tour import tour

    logging.basicConfig(level=logging.ERROR)  # The tour tells the rest itself.
    if linger is None:
        linger = sys.stdin.isatty() and sys.stdout.isatty()

    async def until_told_to_stop() -> None:
        touring = asyncio.create_task(tour(http, report, simulate=simulate, linger=linger))
        # Dying at once would leave its q2ded running.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, touring.cancel)
        await touring

    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(until_told_to_stop())
