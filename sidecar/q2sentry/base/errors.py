"""The one kind of failure that users are meant to read, and the one way to word its cause."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from q2sentry.base.text import printable

if TYPE_CHECKING:
    from pydantic import ValidationError


class Q2SentryError(Exception):
    """Its message names the cause, and the cure where there is one. The CLI prints it as is."""


@contextlib.contextmanager
def attempting(what: str, if_denied: str = "") -> Iterator[None]:
    """Turns the system's refusal into "cannot <what>: <its reason>".

    `if_denied` is the cure to add where the reason is a lack of permission.
    """
    try:
        yield
    except OSError as error:
        cure = f". {if_denied}" if if_denied and isinstance(error, PermissionError) else ""
        raise Q2SentryError(f"cannot {what}: {error.strerror or error}{cure}") from error


def explain(error: "ValidationError", unknown: str = "no such field") -> list[str]:
    """A line for each field that is wrong."""
    lines = []
    for problem in error.errors(include_url=False, include_input=False):
        path = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in problem["loc"])
        plainer = {"extra_forbidden": unknown, "model_type": "Input should be an object"}
        message = plainer.get(problem["type"], problem["msg"]).removeprefix("Value error, ")
        for bound in problem.get("ctx", {}).values():
            if isinstance(bound, float) and abs(bound) > 1e15:  # pydantic prints every digit.
                message = f"{message.rpartition(' ')[0]} {bound:g}"
        lines.append(printable(f"{path.lstrip('.') or 'body'}: {message}"))
    return lines
