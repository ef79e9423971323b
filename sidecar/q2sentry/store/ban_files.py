"""Lists of bans as files: our own JSON, q2pro's `addban` lines, and q2admin's ban file."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from q2sentry.base.errors import explain
from q2sentry.base.text import game_text, printable
from q2sentry.moderation.bans import LONGEST_REASON
from q2sentry.moderation.networks import Network, as_network
from q2sentry.moderation.refusals import Invalid

Format = Literal["json", "q2pro", "q2admin"]

LARGEST = 8 << 20
MAX_ENTRIES = 20_000  # Twice the bans that there is room for, since some may have ended.

_DATE = "%Y-%m-%d %H:%M UTC"
_LATEST_END = 2**32 - 61
_ENDING = re.compile(r"\(until (\d{4}-\d\d-\d\d \d\d:\d\d UTC)\)$")
_Q2PRO = re.compile(r'add(?:ban|blackhole)\s+"?([^\s"]+)"?(.*)', re.IGNORECASE)
_Q2PRO_COMMAND = re.compile(r'(?:"[^"]*"?|[^";/]|/(?!/))+|//.*')
_Q2ADMIN = re.compile(
    r'BAN:\s*(?:-\s*)?(?:NAME\s+ALL\s+)?IP\s+(\S+)(?:\s+MSG\s+"([^"]*)"?)?\s*(?:;.*)?',
    re.IGNORECASE,
)
_Q2ADMIN_ESCAPES = {"n": " ", "s": " ", "d": "$", "q": '"', "m": "", "t": ""}
_LONGEST_LINE = 1000


class ListedBan(NamedTuple):
    network: Network
    ends_at: float | None
    reason: str
    name: str = ""


class _JsonBan(BaseModel):
    address: str
    ends_at: float | None = Field(ge=0, le=_LATEST_END)
    reason: str = ""
    name: str = Field("", max_length=64)


class _JsonList(BaseModel):
    # A complaint about every entry would take a hundred times the file's size.
    bans: list[_JsonBan] = Field(max_length=MAX_ENTRIES, fail_fast=True)


def refuse_if_large(size: int) -> None:
    if size > LARGEST:
        raise Invalid(f"a list of bans may be at most {LARGEST >> 20} MB")


def date_of(ends_at: float) -> str:
    """Rounded up, so that nobody who comes back at that minute is still refused."""
    return datetime.fromtimestamp(-(-round(ends_at) // 60) * 60, UTC).strftime(_DATE)


def write(records: Iterable[Mapping[str, Any]], kind: Format) -> str:
    """Takes the API's records."""
    if kind == "json":
        return json.dumps({"bans": list(records)}, indent=1) + "\n"
    comment = "//" if kind == "q2pro" else ";"
    lines = [f"{comment} From q2sentry. {kind} ends no ban by itself: remove those that say until."]
    for ban in records:
        ending = f" (until {date_of(ban['ends_at'])})" if ban["ends_at"] else ""
        text = (game_text(ban["reason"])[:LONGEST_REASON] + ending).strip()
        # q2admin takes only an address that starts with a digit.
        address = re.sub("^:", "0:", ban["address"])
        if kind == "q2pro":
            lines.append(f"addban {address}" + (f' "{text}"' if text else ""))
        else:
            lines.append(f"BAN: IP {address}" + (f' MSG "{text}"' if text else ""))
    return "\n".join(lines) + "\n"


def read(text: str) -> tuple[list[ListedBan], list[str]]:
    """The bans in any of the formats, and a sentence for each line that was left out."""
    if text.lstrip().startswith("{"):
        return _read_json(text), []
    bans, skipped = [], []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith(("//", ";", "#")):
            continue
        try:
            bans += _read_line(line)
        except ValueError as error:
            skipped.append(printable(f"line {number}: {error}: {line[:80]}"))
        if len(bans) + len(skipped) > MAX_ENTRIES:
            raise Invalid(f"a list of bans may have at most {MAX_ENTRIES:,} bans and other rules")
    if skipped and not bans:
        raise Invalid(f"this is no list of bans by address ({skipped[0]})")
    return bans, skipped


def _read_json(text: str) -> list[ListedBan]:
    try:
        listed = _JsonList.model_validate_json(text).bans
        return [
            ListedBan(_network(ban.address), ban.ends_at, _reason(ban.reason), printable(ban.name))
            for ban in listed
        ]
    except ValidationError as error:
        raise Invalid("; ".join(explain(error)[:5])) from None
    except ValueError as error:
        raise Invalid(str(error)) from None


def _read_line(line: str) -> list[ListedBan]:
    if len(line) > _LONGEST_LINE:
        raise ValueError("too long")
    if match := _Q2ADMIN.fullmatch(line):
        address, slash, prefix = match[1].partition("/")
        if ":" not in address:  # It fills a short address up with zeros.
            address += ".0" * (3 - address.count("."))
        text = re.sub(r"\\(.)", lambda m: _Q2ADMIN_ESCAPES.get(m[1].lower(), m[1]), match[2] or "")
        return [_listed(address + slash + prefix, text)]
    if re.match(r"BAN:\s*\+", line, re.IGNORECASE):
        raise ValueError("an exception, which belongs on the allowlist")
    commands = (_Q2PRO.match(each.strip()) for each in _Q2PRO_COMMAND.findall(line))
    if bans := [_listed(each[1], each[2].replace('"', "")) for each in commands if each]:
        return bans
    raise ValueError("not a ban by address alone")


def _listed(address: str, text: str) -> ListedBan:
    text, ends_at = text.strip(), None
    if ending := _ENDING.search(text):
        ends_at = datetime.strptime(ending[1], _DATE).replace(tzinfo=UTC).timestamp()
        text, ends_at = text[: ending.start()], min(ends_at, _LATEST_END)
    return ListedBan(_network(address), ends_at, _reason(text))


def _network(text: str) -> Network:
    if network := as_network(text):
        return network
    raise ValueError(f"{text[:64]!r} is no address or network")


def _reason(text: str) -> str:
    return printable(text.strip()[:LONGEST_REASON])
