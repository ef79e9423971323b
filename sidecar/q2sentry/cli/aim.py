"""`q2sentry aim`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.text import printable
from q2sentry.cli.offline_options import AimModelOption
from q2sentry.cli.options import ConfigOption, StateDirOption


def aim(
    paths: Annotated[list[Path], typer.Argument(help="Match or hit files, or folders of them.")],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per attacker.")] = False,
    aim_model: AimModelOption = None,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """List the aim findings in recorded hits, by attacker. `scan` examines more."""
    from q2sentry.scan.attackers import judge_attackers
    from q2sentry.settings import load_settings
    from q2sentry.store.models import choose_models

    models = choose_models(load_settings(config, state_dir=state_dir), "default", aim_model)
    attackers, errors = judge_attackers(paths, models)
    for error in errors:
        print(printable(error), file=sys.stderr)
    for attacker in attackers:
        if as_json:
            print(json.dumps(attacker))
            continue
        who = " on ".join(filter(None, (attacker["name"], attacker["server"])))
        lines = [f"{who}: {attacker['hits']} hits, {attacker['with_commands']} with commands"]
        if not attacker["aim"]:
            lines.append("  {state}: {reason}".format(**attacker["examined"]["aim"]))
        for finding in attacker["aim"]:
            lines.append(f"  {finding['check']}: {finding['detail']}")
            lines += [f"    {example}" for example in finding["examples"]]
        print(*map(printable, lines), sep="\n")
    if not as_json:
        suspects = sum(bool(attacker["aim"]) for attacker in attackers)
        print(f"{suspects} of {len(attackers)} attackers have findings.")
        if unsure := sum(
            a["examined"]["aim"]["state"] not in ("found", "clear") for a in attackers
        ):
            print(f"The hits of {unsure} were not enough to tell.")
        if "aim" in models.files:
            print(printable(f"Judged with {models.files['aim']} ({models.aim.identity})."))
    raise typer.Exit(int(bool(errors)))
