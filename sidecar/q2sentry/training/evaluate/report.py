"""Writes an evaluation as JSON, as one self-contained HTML page, and as a short summary."""

import base64
import importlib.util
import json
import os
from collections.abc import Sequence
from pathlib import Path

import jinja2

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.terminal import print_table, say
from q2sentry.base.text import printable
from q2sentry.training import Figures
from q2sentry.training.evaluate.aim import LEAST_INSTANT_HITS, share_found
from q2sentry.training.evaluate.tally import TIMES_S
from q2sentry.training.evaluate.targets import Target, targets, title_of


def prepare(out: Path) -> None:
    """Fails now rather than after minutes of work."""
    with attempting(f"create the folder {out}"):
        out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise Q2SentryError(f"cannot write to {out}")


def print_targets(results: Figures) -> None:
    titles = [title_of(results, name) for name in results["models"]]
    rows = [[row[0].title, row[0].wanted, *map(_marked, row)] for row in _by_target(results)]
    print_table(["", "Target", *titles], rows)


def save_json(path: Path, figures: Figures) -> None:
    save(path, json.dumps(figures, indent=1, allow_nan=False))


def render(
    results: Figures | None,
    conclusions: Sequence[str],
    aim: Figures | None = None,
    *,
    aim_refitted: bool = False,
) -> str:
    """`results` are those on movement."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("q2sentry.training.evaluate", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"percent": _percent, "seconds": _seconds, "number": _number}
    environment.filters |= {"printable": printable, "share_found": share_found}
    environment.filters["capitalize_first"] = lambda text: text[:1].upper() + text[1:]
    return environment.get_template("report.html.j2").render(
        _on_movement(results) if results else {},
        movement=bool(results),
        conclusions=conclusions,
        aim=aim,
        aim_refitted=aim_refitted,
        least_instant_hits=LEAST_INSTANT_HITS,
    )


def _on_movement(results: Figures) -> Figures:
    return results | {
        "models": {title_of(results, name): figures for name, figures in results["models"].items()},
        "targets": _by_target(results),
        "times": [str(time) for time in TIMES_S],
        "images": _images(results["paper"]),
    }


def _by_target(results: Figures) -> list[tuple[Target, ...]]:
    return list(zip(*map(targets, results["models"].values()), strict=True))


def _marked(target: Target) -> str:
    return target.measured + " (missed)" * (target.met is False)


def save(path: Path, text: str) -> None:
    with attempting(f"write {path}"), replacing(path) as file:
        file.write(f"{text}\n".encode())
    say(f"Wrote {path}")


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _seconds(time: float | None) -> str:
    return "never" if time is None else f"{time:.0f} s"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _images(paper: Figures | None) -> dict[str, str] | None:
    """Data URLs, or None without matplotlib."""
    if importlib.util.find_spec("matplotlib") is None:
        return None
    from q2sentry.training.papers import plots

    images: dict[str, bytes] = {}
    if paper and paper["planes"]:
        images |= {method: plots.plane(paper["planes"], method) for method in ("isomap", "pca")}
    if paper and (measured := [row for row in paper["observation_time"] if row["rates"]]):
        images["time"] = plots.error_against_time(measured)
    prefix = "data:image/svg+xml;base64,"
    return {name: prefix + base64.b64encode(svg).decode() for name, svg in images.items()}
