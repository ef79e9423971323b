"""Files of bans: our JSON, the plugin's, and those of q2pro, r1q2, q2admin and the game."""

import io
import ipaddress
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from q2sentry.base.csv_files import as_text
from q2sentry.base.dates import DATE, term
from q2sentry.base.errors import explain
from q2sentry.base.text import display_name, game_text, printable
from q2sentry.moderation.bans import LONGEST_REASON, PERMANENT, Ban
from q2sentry.moderation.networks import (
    Network,
    NetworkMap,
    as_network,
    overlap,
    remainder,
    spelled,
)
from q2sentry.moderation.refusals import Invalid
from q2sentry.sources.feed import ban_list

Format = Literal["json", "q2pro", "q2admin", "q2admin-ipv6"]
Record = Mapping[str, Any]  # A ban as the API gives it.

LARGEST = 8 << 20
MAX_ENTRIES = 20_000  # Twice the bans that there is room for, since some may have ended.

_LATEST_END = 2**32 - 61
_LONGEST_LINE = 1000
_MOST_NAMED = 100
# The older q2admin would take 2001:db8::/64 for 255.0.0.0, so it gets a comment, which we read.
_ONLY_FOR_IPV6 = ";IPv6 "
_TERM = r"(?:permanently|until [\d :-]+ UTC)"
_NOTICES = (  # Up to version 0.2, and since.
    re.compile(rf"You are banned {_TERM}: (.*)"),
    re.compile(rf"(.*) \(banned {_TERM}\)"),
)
_ENDING = re.compile(r"\(until (\d{4}-\d\d-\d\d \d\d:\d\d UTC)\)$")  # In exports of version 0.2.

_COMMAND = re.compile(r'(?:"[^"]*"?|[^";/]|/(?!/))+|//.*')
_ENGINE_BAN = re.compile(
    r'add(?:ban|blackhole|(hole))\s+"?([^\s"]+)"?(?(1)(?:\s+(?:SILENT|MESSAGE)\b)?)(.*)',
    re.IGNORECASE,
)
_GAME_BAN = re.compile(r'sv\s+addip\s+"?([^\s"]+)"?', re.IGNORECASE)
_GAME_FILTER = re.compile(r'(?:set\s+)?filterban\s+"?(\d+)"?', re.IGNORECASE)
_Q2ADMIN_BAN = re.compile(
    r'BAN:\s*(?:-\s*)?(?:(?:NAME\s+)?ALL\s+)?IP\s+(\S+)(?:\s+MSG\s+"([^"]*)"?)?\s*(?:;.*)?',
    re.IGNORECASE,
)
_Q2ADMIN_EXCEPTION = re.compile(r"BAN:\s*\+([^;]*?)\bIP\s+([^\s;]+)([^;]*)", re.IGNORECASE)
_Q2ADMIN_CONDITION = re.compile(r"\b(?:NAME(?!\s+ALL)|PASSWORD|VERSION)\b", re.IGNORECASE)
_Q2ADMIN_ESCAPES = {"n": " ", "s": " ", "d": "$", "q": '"', "m": "", "t": ""}


class ListedBan(NamedTuple):
    network: Network
    ends_at: float | None
    reason: str
    name: str = ""
    exceptions: tuple[Network, ...] = ()

    def as_ban(self, now: float, wall: float, actor: str) -> Ban:
        until = PERMANENT if self.ends_at is None else now + self.ends_at - wall
        about = (self.reason, self.name, None, wall, actor)
        return Ban(self.network, until, *about, exceptions=self.exceptions)


class _Exception(NamedTuple):
    network: Network
    conditional: bool


class _JsonBan(BaseModel):
    address: str
    ends_at: float | None = Field(ge=0, le=_LATEST_END)
    reason: str = ""
    name: str = Field("", max_length=64)
    exceptions: list[str] = Field([], max_length=MAX_ENTRIES, fail_fast=True)


class _JsonList(BaseModel):
    # A complaint about every entry would take a hundred times the file's size.
    bans: list[_JsonBan] = Field(max_length=MAX_ENTRIES, fail_fast=True)


def refuse_if_large(size: int) -> None:
    if size > LARGEST:
        raise Invalid(f"a list of bans may be at most {LARGEST >> 20} MB")


def write(records: Sequence[Record], kind: Format) -> tuple[str, list[str]]:
    """The file, and what its user must know. Only JSON can hold a ban that ends."""
    if kind == "json":
        return json.dumps({"bans": list(records)}, indent=1) + "\n", []
    comment = "//" if kind == "q2pro" else ";"
    notes = [
        game_text(f"Left out {ban['address']} {ban.get('name', '')}").strip()
        + f", banned {term(ban['ends_at'])}: {kind} cannot end a ban."
        for ban in records
        if ban["ends_at"]
    ]
    lines = [f"{comment} {note}" for note in ["From q2sentry.", *notes[:_MOST_NAMED]]]
    if len(notes) > _MOST_NAMED:
        lines.append(f"{comment} Left out {len(notes) - _MOST_NAMED} more that end.")
    unread = 0
    for ban in (ban for ban in records if not ban["ends_at"]):
        reason = game_text(ban["reason"])[:LONGEST_REASON].strip()
        holes = map(_network, ban.get("exceptions", ()))
        for piece in remainder(_network(ban["address"]), holes):
            # q2admin takes only an address that starts with a digit.
            address = re.sub("^:", "0:", spelled(piece))
            if kind == "q2pro":
                lines.append(f"addban {address}" + (f' "{reason}"' if reason else ""))
                continue
            line = f"BAN: IP {address}" + (f' MSG "{reason}"' if reason else "")
            if kind == "q2admin" and piece.version == 6:
                line, unread = _ONLY_FOR_IPV6 + line, unread + 1
            lines.append(line)
    if unread:
        notes.append(
            f"{unread} IPv6 ban(s) are only comments, since the older q2admin would ban somebody "
            "else. For a q2admin that knows IPv6, export as q2admin-ipv6."
        )
        lines.insert(1, f"{comment} {notes[-1]}")
    return "\n".join(lines) + "\n", notes


def read(content: bytes) -> tuple[list[ListedBan], list[str]]:
    """The bans in any of the formats, and a sentence for each thing that was left out."""
    if ban_list.is_packed(content):
        return _read_plugins_list(content), []
    try:
        text = as_text(io.BytesIO(content), "strict").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(
            f"line {line} is not {error.encoding.upper()}; save the file as UTF-8"
        ) from None
    bans, skipped = (_read_json(text), []) if text.lstrip().startswith("{") else _read_lines(text)
    _refuse_if_many(sum(len(ban.exceptions) for ban in bans))
    pieces = (p for ban in bans if ban.exceptions for p in remainder(ban.network, ban.exceptions))
    _refuse_if_many(len(list(itertools.islice(pieces, MAX_ENTRIES + 1))))
    return bans, skipped


def _refuse_if_many(count: int) -> None:
    if count > MAX_ENTRIES:
        raise Invalid(f"a list of bans may have at most {MAX_ENTRIES:,} bans and other rules")


def _read_plugins_list(content: bytes) -> list[ListedBan]:
    """A plugin's own `.q2sentry.bans`, which holds no names."""
    try:
        entries = [each for each in ban_list.unpack(content) if each.kind == ban_list.Kind.BAN]
        _refuse_if_many(len(entries))
        return [
            ListedBan(
                _network(str(ipaddress.IPv6Network((entry.address, entry.prefix)))),
                None if entry.ends_at > _LATEST_END else entry.ends_at,
                _reason_in(display_name(entry.text)),
            )
            for entry in entries
        ]
    except ValueError as error:
        raise Invalid(f"that list of a plugin is damaged: {error}") from None


def _reason_in(notice: str) -> str:
    matches = (form.fullmatch(notice) for form in _NOTICES)
    return next((match[1][:LONGEST_REASON] for match in matches if match), "")


def _read_json(text: str) -> list[ListedBan]:
    try:
        listed = _JsonList.model_validate_json(text).bans
        _refuse_if_many(sum(len(ban.exceptions) for ban in listed))
        return list(map(_from_json, listed))
    except ValidationError as error:
        raise Invalid("; ".join(explain(error)[:5])) from None
    except ValueError as error:
        raise Invalid(str(error)) from None


def _from_json(ban: _JsonBan) -> ListedBan:
    network, exceptions = _network(ban.address), tuple(map(_network, ban.exceptions))
    for each in exceptions:
        if not overlap(each, network) or each.prefixlen <= network.prefixlen:
            raise ValueError(f"the exception {each} is not inside {network}")
    return ListedBan(network, ban.ends_at, _reason(ban.reason), printable(ban.name), exceptions)


def _read_lines(text: str) -> tuple[list[ListedBan], list[str]]:
    rules: list[ListedBan | _Exception] = []
    skipped = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        line = line.removeprefix(_ONLY_FOR_IPV6)
        if not line or line.startswith(("//", ";", "#")):
            continue
        try:
            rules.extend(_read_line(line))  # Keeps those that came before a complaint.
        except ValueError as error:
            skipped.append(printable(f"line {number}: {error}: {line[:80]}"))
        _refuse_if_many(len(rules) + len(skipped))
    if skipped and not rules:
        raise Invalid(f"this is no list of bans by address ({skipped[0]})")
    return _with_exceptions(rules), skipped


def _read_line(line: str) -> Iterator[ListedBan | _Exception]:
    """Raises for whatever it leaves out."""
    if len(line) > _LONGEST_LINE:
        raise ValueError("too long")
    if match := _Q2ADMIN_BAN.fullmatch(line):
        text = re.sub(r"\\(.)", lambda m: _Q2ADMIN_ESCAPES.get(m[1].lower(), m[1]), match[2] or "")
        yield _listed(_padded(match[1]), text)
    elif match := _Q2ADMIN_EXCEPTION.match(re.sub(r'"[^"]*"?', " ", line)):
        conditional = bool(_Q2ADMIN_CONDITION.search(f"{match[1]} {match[3]}"))
        yield _Exception(_network(_padded(match[2])), conditional)
        if conditional:
            raise ValueError("the condition, so the whole address is exempt")
    else:
        yield from _read_commands(map(str.strip, _COMMAND.findall(line)))


def _read_commands(commands: Iterable[str]) -> Iterator[ListedBan]:
    understood = False
    for command in commands:
        if match := _ENGINE_BAN.match(command):
            yield _listed(match[2], match[3].replace('"', ""))
        elif match := _GAME_BAN.fullmatch(command):
            yield ListedBan(_wildcards(match[1]), None, "")
        elif match := _GAME_FILTER.fullmatch(command):
            if int(match[1]) == 0:
                raise Invalid("with `filterban 0`, this lists the only addresses that may play")
        else:
            continue
        understood = True
    if not understood:
        raise ValueError("not a ban by address alone")


def _with_exceptions(rules: Sequence[ListedBan | _Exception]) -> list[ListedBan]:
    """An exception is a hole in each wider ban. As in q2admin, it undoes earlier ones in it."""
    later: NetworkMap[_Exception] = NetworkMap()
    bans: list[ListedBan] = []
    holes: NetworkMap[tuple[Network, dict[Network, None]]] = NetworkMap()
    for rule in reversed(rules):
        if isinstance(rule, _Exception):
            if not rule.conditional:
                later.put(rule.network, rule)
        elif not later.covering(rule.network):
            bans.append(rule)
            holes.put(rule.network, (rule.network, {}))
    for exception in (rule.network for rule in rules if isinstance(rule, _Exception)):
        for network, inside in holes.covering(exception):
            if network != exception:
                inside[exception] = None
    found = {network: tuple(inside) for network, inside in holes}
    return [ban._replace(exceptions=found[ban.network]) for ban in reversed(bans)]


def _padded(text: str) -> str:
    """q2admin and the game fill a short address up with zeros."""
    address, slash, prefix = text.partition("/")
    return text if ":" in text else address + ".0" * (3 - address.count(".")) + slash + prefix


def _wildcards(text: str) -> Network:
    """To `sv addip`, a zero stands for any number. A network can say that only of the last ones."""
    network = _network(_padded(text))
    if "/" in text or network.version == 6:
        return network
    return network.supernet(new_prefix=8 * len(network[0].packed.rstrip(b"\0")))


def _listed(address: str, text: str) -> ListedBan:
    text, ends_at = text.strip(), None
    if ending := _ENDING.search(text):
        ends_at = datetime.strptime(ending[1], DATE).replace(tzinfo=UTC).timestamp()
        text, ends_at = text[: ending.start()], min(ends_at, _LATEST_END)
    return ListedBan(_network(address), ends_at, _reason(text))


def _network(text: str) -> Network:
    if network := as_network(text):
        return network
    raise ValueError(f"{text[:64]!r} is no address or network")


def _reason(text: str) -> str:
    return printable(text.strip()[:LONGEST_REASON])
