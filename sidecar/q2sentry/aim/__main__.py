"""`python -m q2sentry.aim PATH...` runs the checks on shots over recorded hits."""

import gzip
import json
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from q2sentry.detectors.aim import AimWatch
from q2sentry.events import Hit
from q2sentry.names import printable
from q2sentry.sources.recordings.hit_lines import parse_hit_record

_MAX_LINE_BYTES = 1 << 16


@dataclass
class _Attacker:
    row: int
    server: str
    name: str
    hits: int = 0
    with_commands: int = 0


def main(
    paths: Annotated[list[Path], typer.Argument(help="*.hits.jsonl.gz files, or folders of them.")],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per attacker.")] = False,
) -> None:
    """Run the snap, snap_return and trigger checks over recorded hits."""
    watch = AimWatch()
    attackers: dict[tuple[str, str, int], _Attacker] = {}
    failed = False
    for file in _files_in(paths):
        try:
            for record, hit in _read(file):
                server = str(record.get("server", ""))
                key = (server, str(record.get("load", file)), hit.attacker)
                if key not in attackers:
                    name = str(record.get("name", f"connection {hit.attacker}"))
                    attackers[key] = _Attacker(len(attackers), server, name)
                    watch.open(attackers[key].row)
                attacker = attackers[key]
                attacker.hits += 1
                attacker.with_commands += bool(len(hit.commands))
                watch.observe_hit(attacker.row, hit)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            print(printable(f"{file}: {cause}"), file=sys.stderr)
            failed = True
    _report(watch, list(attackers.values()), as_json)
    raise typer.Exit(int(failed))


def _files_in(paths: list[Path]) -> Iterator[Path]:
    for path in paths:  # The recorder's file names begin with the time.
        yield from sorted(path.rglob("*.hits.jsonl.gz")) if path.is_dir() else [path]


def _read(file: Path) -> Iterator[tuple[dict[str, Any], Hit]]:
    with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE_BYTES), b""), 1):
            try:
                if line.strip():
                    record = json.loads(line)
                    yield record, parse_hit_record(record).hit
            except (ValueError, RecursionError) as error:
                raise ValueError(f"line {number}: {error}") from None


def _report(watch: AimWatch, attackers: list[_Attacker], as_json: bool) -> None:
    for attacker in attackers:
        findings = watch.findings(attacker.row)
        if as_json:
            record = {name: value for name, value in vars(attacker).items() if name != "row"}
            print(json.dumps({**record, "aim": [each.as_record() for each in findings]}))
            continue
        who = f"{attacker.name} on {attacker.server}" if attacker.server else attacker.name
        lines = [f"{who}: {attacker.hits} hits, {attacker.with_commands} with commands"]
        for finding in findings:
            lines.append(f"  {finding.check}: {finding.detail}")
            lines += [f"    {example}" for example in finding.examples]
        print(*map(printable, lines), sep="\n")
    if not as_json:
        suspects = sum(bool(watch.findings(attacker.row)) for attacker in attackers)
        print(f"{suspects} of {len(attackers)} attackers have findings.")


if __name__ == "__main__":
    typer.run(main)
