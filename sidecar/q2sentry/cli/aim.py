"""`q2sentry aim`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.text import printable
from q2sentry.cli.options import AimModelOption


def aim(
    paths: Annotated[list[Path], typer.Argument(help="*.hits.jsonl.gz files, or folders of them.")],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per attacker.")] = False,
    aim_model: AimModelOption = None,
) -> None:
    """List the aim findings in recorded hits, by attacker. `scan` examines more."""
    from q2sentry.scan.attackers import judge_attackers

    attackers, errors = judge_attackers(paths, aim_model)
    for error in errors:
        print(printable(error), file=sys.stderr)
    for attacker in attackers:
        if as_json:
            print(json.dumps(attacker))
            continue
        who = " on ".join(filter(None, (attacker["name"], attacker["server"])))
        lines = [f"{who}: {attacker['hits']} hits, {attacker['with_commands']} with commands"]
        for finding in attacker["aim"]:
            lines.append(f"  {finding['check']}: {finding['detail']}")
            lines += [f"    {example}" for example in finding["examples"]]
        print(*map(printable, lines), sep="\n")
    if not as_json:
        suspects = sum(bool(attacker["aim"]) for attacker in attackers)
        print(f"{suspects} of {len(attackers)} attackers have findings.")
    raise typer.Exit(int(bool(errors)))
