"""Writes an evaluation as JSON, as one self-contained HTML page, and as a short summary."""

import base64
import importlib.util
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from q2sentry.errors import Q2SentryError, attempting
from q2sentry.files import replacing
from q2sentry.names import printable

Figures = dict[str, Any]


def prepare(out: Path) -> None:
    """Fails now rather than after minutes of work."""
    with attempting(f"create the folder {out}"):
        out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise Q2SentryError(f"cannot write to {out}")


def write(results: Figures, out: Path) -> None:
    for name, figures in results["models"].items():
        print(name)
        for target, _, measured, _ in _targets(figures):
            print(f"  {target}: {measured}")
    _save(out / "results.json", json.dumps(results, indent=1, allow_nan=False))
    _save(out / "report.html", render(results))


def render(results: Figures) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("q2sentry.training", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"percent": _percent, "seconds": _seconds, "number": _number}
    environment.filters["printable"] = printable
    targets = [list(_targets(figures)) for figures in results["models"].values()]
    return environment.get_template("report.html.j2").render(
        **results, targets=list(zip(*targets, strict=True)), images=_images(results["paper"])
    )


def _save(path: Path, text: str) -> None:
    with attempting(f"write {path}"), replacing(path) as file:
        file.write(f"{text}\n".encode())
    print("Wrote", printable(str(path)))


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _seconds(time: float | None) -> str:
    return "never" if time is None else f"{time:.0f} s"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _targets(figures: Figures) -> Iterator[tuple[str, str, str, bool | None]]:
    """What is measured, its target, the figure, and whether that meets it (None: no data)."""
    people, known = figures["people"]["all"], figures["known_bots"]["all"]
    perturbed = {
        name for one in figures["perturbed_people"].values() for name in one["flagged_groups"]
    }
    everyone, active, called = people["people"], people["active"], people["active_called_human"]
    share, median = known["share"], known["median_s"]
    unknown = figures["unknown_bots"]["mean_share"]
    rows = [
        (
            "People ever flagged",
            "0",
            everyone,
            f"{people['flagged']} of {everyone}",
            not people["flagged"],
        ),
        (
            "People flagged under any perturbation",
            "0",
            everyone,
            f"{len(perturbed)} of {everyone}",
            not perturbed,
        ),
        (
            "People with 300 s of active play called human",
            "at least 90%",
            active,
            f"{called} of {active}",
            called >= 0.9 * active,
        ),
        (
            "Bots of a known family flagged within 120 s",
            "at least 99%",
            known["tracks"],
            f"{known['flagged_in_time']} of {known['tracks']} ({_percent(share)})",
            (share or 0) >= 0.99,
        ),
        (
            "Their median time to the flag",
            "at most 60 s",
            known["tracks"],
            _seconds(median),
            median is not None and median <= 60,
        ),
        (
            "Bots of a family left out, flagged within 700 s",
            "at least 90%",
            unknown is not None,
            f"{_percent(unknown)} on average",
            (unknown or 0) >= 0.9,
        ),
    ]
    for title, target, has_data, measured, met in rows:
        yield (title, target, measured, met) if has_data else (title, target, "no data", None)


def _images(paper: Figures | None) -> dict[str, str] | None:
    """Data URLs, or None without matplotlib."""
    if importlib.util.find_spec("matplotlib") is None:
        return None
    from q2sentry.training import plots

    images: dict[str, bytes] = {}
    if paper and paper["planes"]:
        images |= {method: plots.plane(paper["planes"], method) for method in ("isomap", "pca")}
    if paper and (measured := [row for row in paper["observation_time"] if row["rates"]]):
        images["time"] = plots.error_against_time(measured)
    prefix = "data:image/svg+xml;base64,"
    return {name: prefix + base64.b64encode(svg).decode() for name, svg in images.items()}
