"""Takes the addresses out of what a viewer, a moderator or a Discord channel is told."""

import re
from typing import Any

_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_GROUPS = r"[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){0,7}"
_IPV6 = rf"(?:[0-9a-f]{{1,4}}:){{7}}[0-9a-f]{{1,4}}|(?:{_GROUPS})?::(?:{_GROUPS})?"
_ADDRESS = re.compile(rf"(?:{_IPV4}|(?<!\w)(?:{_IPV6})(?:(?:\.\d+){{3}})?(?!\w))(?:/\d+)?", re.I)


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("(address)", text)


def signer(actor: str) -> str:
    """Who acted, without where they were."""
    return actor.rsplit(" from ", 1)[0]


def concealed(answer: Any, key: str = "") -> Any:
    """A copy of an answer of the API, however deeply its bans, visits and cases are nested."""
    if key == "address":
        return None
    if key == "exceptions":
        return []
    if isinstance(answer, dict):
        return {name: concealed(value, name) for name, value in answer.items()}
    if isinstance(answer, list | tuple):
        return [concealed(each) for each in answer]
    if isinstance(answer, str):
        return without_addresses(signer(answer) if key.endswith("_by") else answer)
    return answer
