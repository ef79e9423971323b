"""Jinja, set up so that whatever a player wrote stays text, and nothing loads from outside."""

import base64
import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from q2sentry import __version__
from q2sentry.detectors.movement.blocks import BLOCK_SECONDS, WINDOW_BLOCKS
from q2sentry.evidence.summary import outcome
from q2sentry.web import briefing, charts, replays

_FOLDER = Path(__file__).parent / "templates"
_REPLAY_PARTS = ("_clip", "_map", "_world", "_eyes", "_above", "_plots", "")


def _text(*files: str) -> str:
    return "".join((_FOLDER / file).read_text(encoding="utf-8") for file in files)


# These are written into every page: no route has to be open to those not signed in.
_STYLE = _text("style.css", "replay.css")
_SCRIPT = _text("script.js")
# In a block, so that its names stay its own.
_REPLAY_SCRIPT = '"use strict";{\n' + _text(*(f"replay{p}.js" for p in _REPLAY_PARTS)) + "}"
_SIGN_IN_SCRIPT = _text("sign_in.js")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_source(_STYLE)}; "
    f"script-src {_source(_SCRIPT)} {_source(_REPLAY_SCRIPT)} {_source(_SIGN_IN_SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
)


def _duration(seconds: float) -> str:
    """In its two largest units."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "day" if days == 1 else "days"), (hours, "h"), (minutes, "min"), (rest, "s")]
    largest = next((at for at, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{n} {unit}" for n, unit in parts[largest : largest + 2] if n) or "0 s"


def _moment(seconds: float) -> Markup:
    moment = datetime.fromtimestamp(seconds, UTC)
    text = f"{moment:%Y-%m-%d %H:%M} UTC"
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat(), text)


_environment = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_environment.filters |= {
    "duration": _duration,
    "moment": _moment,
    "figure": lambda value: f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}",
    "clock": lambda seconds: "{}:{:02}".format(*divmod(int(seconds), 60)),
    "sentence": lambda text: f"{text[:1].upper()}{text[1:]}.",
    "name": lambda name: name if name.strip() else "(no name)",
    "detector": briefing.title,
    "without_address": lambda actor: actor.rsplit(" from ", 1)[0],
    "percent": lambda share: f"{share:.0%}",
}
_environment.globals |= {
    "briefing": briefing,
    "charts": charts,
    "replays": replays,
    "replay_script": Markup(_REPLAY_SCRIPT),
    "sign_in_script": Markup(_SIGN_IN_SCRIPT),
    "version": __version__,
    "outcome": outcome,
    "style": Markup(_STYLE),
    "script": Markup(_SCRIPT),
    "policy": CONTENT_SECURITY_POLICY,
    "full_window_s": WINDOW_BLOCKS * BLOCK_SECONDS,
}


def render(template: str, **values: Any) -> str:
    with replays.one_document():
        return _environment.get_template(template).render(values)
