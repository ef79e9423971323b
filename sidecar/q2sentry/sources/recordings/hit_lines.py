"""Hits as the JSON lines that docs/recordings.md describes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from q2sentry.base.text import printable
from q2sentry.events import COMMAND, Hit, HitKind, ReportedHit

_VERSION = 1
_SCALARS: dict[str, Any] = {
    each.name: each.type for each in fields(Hit) if each.type in (int, float, str)
}


def hit_record(reported: ReportedHit) -> dict[str, Any]:
    hit = reported.hit
    return {
        "version": _VERSION,
        **{name: getattr(hit, name) for name in _SCALARS},
        "kind": hit.kind.name.lower(),
        "strength": hit.strength,
        "commands": [list(command) for command in hit.commands.tolist()],
        "after_tick": reported.after_tick,
    }


def parse_hit_record(record: Mapping[str, Any]) -> ReportedHit:
    """Raises ValueError with the cause. Ignores keys that it does not know."""
    try:
        if record["version"] != _VERSION:
            raise ValueError(f"only version {_VERSION} hit records can be read")
        scalars = {name: convert(record[name]) for name, convert in _SCALARS.items()}
        scalars["weapon"] = printable(scalars["weapon"])
        if not scalars["weapon"]:
            raise ValueError("a hit's weapon must have a name")
        hit = Hit(
            **scalars,
            kind=HitKind[str(record["kind"]).upper()],
            commands=np.array([tuple(each) for each in record["commands"]], COMMAND),
        )
        after_tick = int(record.get("after_tick", hit.tick))
        whole = [getattr(hit, name) for name, kind in _SCALARS.items() if kind is int]
        if not all(0 <= number < 1 << 32 for number in (after_tick, *whole)):
            raise ValueError("a hit's whole numbers must be between 0 and 4294967295")
        return ReportedHit(after_tick, hit)
    except KeyError as error:
        raise ValueError(f"not a hit record: {error} is missing or unknown") from None
    except (TypeError, OverflowError) as error:
        raise ValueError(f"not a hit record: {error}") from None
