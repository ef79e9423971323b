"""Puts the sidecar's questions to whoever sits at the terminal."""

import sys
from collections.abc import Callable
from typing import Any

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import printable
from q2sentry.moderation.refusals import CONFIRM_IT


def can_ask() -> bool:
    return sys.stdin.isatty()


def question_in(error: Q2SentryError, ending: str) -> str:
    """Raises the error again if it is another refusal, or if nobody is there to answer."""
    if not str(error).endswith(ending) or not can_ask():
        raise error
    question = printable(str(error).removesuffix(ending))
    return question[:1].upper() + question[1:]


def confirming(request: Callable[[bool], Any], *, yes: bool) -> Any:
    """`request` is told whether the admin has confirmed it."""
    try:
        return request(yes)
    except Q2SentryError as error:
        typer.confirm(f"{question_in(error, CONFIRM_IT)} Go on?", abort=True, err=True)
    return request(True)
