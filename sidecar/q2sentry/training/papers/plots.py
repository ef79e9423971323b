"""The paper's three figures, as SVG. Needs the `plots` extra."""

import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from q2sentry.training import Figures

_MARKERS = "x+^sDv*P"
_HUMAN_COLOUR = "#009e73"
# The rest of Okabe and Ito's palette, which holds up under colour blindness.
_COLOURS = ("#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_RATES = {
    "error_percent": "Error",
    "fp_percent": "False positives",
    "fn_percent": "False negatives",
}


def plane(planes: Figures, method: str) -> bytes:
    figure = Figure(figsize=(5.4, 4.2), layout="constrained")
    axes = figure.subplots()
    points, kinds = np.array(planes[method]), np.array(planes["kinds"])
    for index, kind in enumerate(sorted(set(planes["kinds"]) - {"human"})):
        marker, colour = _MARKERS[index % len(_MARKERS)], _COLOURS[index % len(_COLOURS)]
        label = kind.replace("$", r"\$")
        x, y = points[kinds == kind].T
        axes.scatter(x, y, s=16, c=colour, marker=marker, lw=0.8, label=label)
    x, y = points[kinds == "human"].T
    axes.scatter(x, y, s=16, facecolors="none", edgecolors=_HUMAN_COLOUR, lw=0.8, label="human")
    axes.set(xlabel="first component", ylabel="second component")
    axes.legend()
    return _svg(figure)


def error_against_time(measured: list[Figures]) -> bytes:
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    lengths = [row["length_s"] for row in measured]
    names = list(measured[0]["rates"])
    for axes, (rate, title) in zip(figure.subplots(1, 3), _RATES.items(), strict=True):
        for index, name in enumerate(names):
            values = [row["rates"][name][rate] for row in measured]
            style = "o-" if name.startswith("Isomap") else "s--"
            axes.plot(lengths, values, style, color=_COLOURS[index % 3], ms=4, label=name)
        axes.set(title=title, xlabel="observation time (s)", ylabel="%", xscale="log")
        axes.set_xticks(lengths, [str(length) for length in lengths])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_ylim(bottom=0)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(names))
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "q2sentry"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
