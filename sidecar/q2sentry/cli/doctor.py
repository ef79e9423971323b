"""`q2sentry doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.text import printable
from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption


def doctor(
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
    game_dir: Annotated[
        Path | None, typer.Option(metavar="D", help="The mod folder that holds the plugin.")
    ] = None,
    test_webhook: Annotated[
        bool, typer.Option("--test-webhook", help="Also post a test message to discord_webhook.")
    ] = False,
) -> None:
    """Check the whole chain, and say how to mend each fault. Changes nothing."""
    from q2sentry.cli.diagnosis import diagnose

    healthy = True
    for result in diagnose(state_dir, http, config, game_dir, test_webhook=test_webhook):
        healthy &= result.cure is None or result.harmless
        mark = "ok  " if result.cure is None else "warn" if result.harmless else "FAIL"
        print(f"{mark}  {result.part:<9} {printable(' '.join(result.finding.split()))}")
        if result.cure:
            print(f"{'':16}To mend it: {printable(result.cure)}")
    if not healthy:
        raise typer.Exit(1)
