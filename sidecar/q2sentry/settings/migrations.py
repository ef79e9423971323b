"""Turns the four lists of versions 0.1 and 0.2 into the table of actions.

It lies here and not with the other migrations, since the store imports the settings.
"""

import json
from collections.abc import Mapping
from typing import Any

from q2sentry.base.actions import Action, overlaid

_TOP_LEVEL = ("alert_on_detectors", "alert_on_aim_findings")
_UNDER_KICK = ("on_detectors", "on_aim_findings")
# Naming a detector meant these checks then, and must not start to kick for later ones.
_CHECKS_OF_0_2 = {
    "movement": ("window",),  # Its other check never kicks.
    "second_opinion": ("habits",),
    "loop": ("repeat",),
    "aim": ("snap", "snap_return", "lock", "trigger", "outlier"),
    "speed": ("speed",),
    "sight": ("wall",),
    "hits": (),
}


def lists_in(environment: Mapping[str, str]) -> dict[str, str]:
    """Those that pydantic passes over. Takes names in lower case, without their prefix."""
    return {name: environment[name] for name in _TOP_LEVEL if name in environment}


def with_actions(given: dict[str, Any]) -> dict[str, Any]:
    """The same settings without the lists. What `actions` itself says comes first."""
    given = dict(given)
    lists = {name: given.pop(name) for name in _TOP_LEVEL if name in given}
    if isinstance(given.get("kick"), dict):
        kick = given["kick"] = dict(given["kick"])
        lists |= {f"kick.{name}": kick.pop(name) for name in _UNDER_KICK if name in kick}
    if lists and isinstance(own := given.get("actions", {}), dict):
        given["actions"] = overlaid(_translated(lists), own)
    return given


def _translated(lists: Mapping[str, Any]) -> dict[str, Action]:
    from q2sentry.detectors.registry import DETECTORS  # Late, since it takes numpy with it.

    checks = {detector.name: detector.checks for detector in DETECTORS}
    aim_checks = [*checks.get("aim", ()), "speed"]
    by_default = [detector.name for detector in DETECTORS if detector.alerts_by_default]
    alerting = _names(lists, "alert_on_detectors", list(checks), by_default)
    alerting_checks = _names(lists, "alert_on_aim_findings", aim_checks, aim_checks)
    kicking = _names(lists, "kick.on_detectors", list(checks), ["movement"])
    kicking_checks = _names(lists, "kick.on_aim_findings", aim_checks, [])

    if "speed" not in alerting_checks:
        alerting.discard("speed")
    table: dict[str, Action] = {name: "alert" if name in alerting else "show" for name in checks}
    if "aim" in alerting and not alerting_checks >= set(_CHECKS_OF_0_2["aim"]):
        table |= {f"aim.{check}": "show" for check in checks["aim"] if check not in alerting_checks}
    for detector in (name for name in checks if name in alerting):
        if detector in kicking and detector not in _CHECKS_OF_0_2:
            table[detector] = "kick"
        whole = _CHECKS_OF_0_2.get(detector, ()) if detector in kicking else ()
        single = kicking_checks if detector in ("aim", "speed") else ()
        for check in checks[detector]:
            if check in whole or check in single:
                table.setdefault(f"{detector}.{check}", "kick")
    return table


def _names(lists: Mapping[str, Any], key: str, known: list[str], default: list[str]) -> set[str]:
    names = default if lists.get(key) is None else lists[key]
    try:
        names = json.loads(names) if isinstance(names, str) else names  # From the environment.
    except ValueError:
        names = None
    if not isinstance(names, list | tuple):
        raise ValueError(f'{key} must be a list, such as ["{known[0]}"]')
    for name in names:
        if name not in known:
            raise ValueError(f"{key} cannot hold {name!r}; there are {', '.join(known)}")
    return set(names)
