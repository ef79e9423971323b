"""Whom an admin's words name. Anybody can take any name, so a doubt goes back to the admin."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from q2sentry.base.text import name_key
from q2sentry.engine import Player
from q2sentry.moderation.bans import Ban, BanList
from q2sentry.moderation.book import CaseBook, accused
from q2sentry.moderation.case import Case
from q2sentry.moderation.networks import Network, as_network, holds, household
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.moderation.visits import Visit

# No player is ever offered for these, so that every case and network can be named beyond doubt.
_ONLY_A_CASE = re.compile(r"case[ :-]?([0-9]{1,18})", re.IGNORECASE)
BAN_ID = re.compile(r"ban-[0-9a-f]{10}")
_CASE_OR_NAME = re.compile(r"#?([1-9][0-9]{0,17})")
# So that a slot number is never taken for the start of an id.
_SHORTEST_ID_PREFIX = 4
_MOST_LISTED = 8


@dataclass(frozen=True)
class Choice:
    target: str  # Names this one and no other.
    description: str


class Ambiguous(Conflict):
    def __init__(self, doubt: str, choices: Sequence[Choice]) -> None:
        lines = [f"\n  {each.target}: {each.description}" for each in choices[:_MOST_LISTED]]
        if len(choices) > _MOST_LISTED:
            lines.append(f"\n  and {len(choices) - _MOST_LISTED} more")
        super().__init__(f"{doubt}. Give one of these instead:{''.join(lines)}")
        self.doubt, self.choices = doubt, choices


@dataclass(frozen=True)
class Target:
    network: Network
    name: str = ""
    player_id: str = ""  # Empty where the address itself is named, and so everybody there.
    case: Case | None = None
    by_case: bool = False
    ban_id: str = ""  # Where it was named by the ban that is on it.

    @property
    def text(self) -> str:
        """Still names the same target after somebody has taken or dropped a name."""
        return (
            f"case {self.case.id}"
            if self.case and self.by_case
            else self.player_id or self.ban_id or str(self.network)
        )

    def includes(self, player: Player) -> bool:
        """Whether somebody at its address is taken for the target, and not for a housemate."""
        if self.case and self.by_case:
            return player.id in self.case.player_ids or player.name == self.name
        return player.id == self.player_id


def find_target(
    text: str, seen: Sequence[Visit], players: Mapping[str, Player], book: CaseBook
) -> Target:
    """`seen` has every visit with that id or with a name like that, latest first."""
    if own := [visit for visit in seen if visit.player_id == text]:
        return _visitor(own[0], book)
    network, number = as_network(text), _case_number(text)
    case = book.by_id.get(number or 0)
    people = [] if _is_never_a_name(text) else _distinct_people(seen, players)
    others = []
    if network:
        # Without its dots, an address is like too many names.
        people = [visit for visit in people if _same_name(visit.name, text)]
        others.append(Choice(str(household(text)), "everybody at this address"))
    elif case:
        people = [visit for visit in people if visit.player_id not in case.player_ids]
        others.append(Choice(f"case {case.id}", f"the case on {case.name!r}"))
    choices = [*others, *(_choice(visit, players, book) for visit in people)]
    if len(choices) > 1:
        raise Ambiguous(f"{text!r} fits {len(choices)} players", choices)
    if network:
        return Target(household(text))
    if case:
        if not case.address:
            raise Conflict(f"case {case.id} has no address, or it has passed its retention")
        return Target(household(case.address), case.name, case.player_id, case, by_case=True)
    if not people:
        raise NotFound(
            f"{text!r} is no address, network or case, and no player with a known address; "
            "`q2sentry history` finds those who have left"
        )
    if not _same_name(people[0].name, text):
        raise no_such_name(text, people, players, book)
    return _visitor(people[0], book)


def resembles(part: str, visit: Visit) -> bool:
    starts_id = len(part) >= _SHORTEST_ID_PREFIX and visit.player_id.startswith(part)
    return starts_id or part in visit.name.lower()


def no_such_name(
    text: str, similar: Sequence[Visit], players: Mapping[str, Player], book: CaseBook
) -> Ambiguous:
    latest = {visit.player_id: visit for visit in reversed(similar)}
    choices = [_choice(visit, players, book) for visit in reversed(latest.values())]
    return Ambiguous(f"nobody is called exactly {text!r}", choices)


def draft_ban(
    wanted: Ban,
    target: Target,
    removed_ids: Collection[str],
    bans: BanList,
    players: Mapping[str, Player],
    now: float,
) -> Ban:
    """Settles whom a ban spares. `removed_ids` are others there whom the admin wants gone too."""
    there = [player for player in players.values() if holds(target.network, player.address)]
    known = bans.exactly_on(target.network, now)
    ban = wanted.replacing(known)
    if target.player_id and not known:
        ban = ban.sparing(*bans.housemates(target.network, there, now))
    removed = [player for player in there if player.id in removed_ids]
    if target.case and target.by_case:
        # Unless the admin says so, a case removes only a connection that earned it.
        for player in there:
            if target.includes(player) and not (known and known.keeps_out(player)):
                ban = ban.letting_finish(player)
        with contextlib.suppress(Conflict):
            removed.append(accused(target.case, players))
    else:
        removed += filter(target.includes, there)
    return ban.aimed_at(*removed)


def find_ban(text: str, bans: BanList, now: float) -> Ban | None:
    """By its id or address, or by the case or the name that it keeps for as long as it lasts."""
    if ban := bans.with_id(text, now):
        return ban
    if network := as_network(text):
        if ban := bans.exactly_on(network, now) or bans.exactly_on(household(text), now):
            return ban
        if wider := bans.on(network, now):
            listed = " and ".join(ban.address for ban in wider)
            raise NotFound(f"{text} is not banned by itself, but as part of {listed}")
    number, key = _case_number(text), None if _is_never_a_name(text) else name_key(text)
    found = [
        ban
        for ban in bans.in_force(now)
        if (number and ban.case_id == number) or (ban.name and name_key(ban.name) == key)
    ]
    if len(found) > 1:
        choices = [Choice(ban.id, _ban_in_words(ban)) for ban in found]
        raise Ambiguous(f"{text!r} fits {len(found)} bans", choices)
    return found[0] if found else None


def find_player(text: str, records: Sequence[Mapping[str, Any]], *, exactly: bool) -> str:
    """The id of whom to kick, among the API's player records.

    Those who have left count too, or else a late `kick bob` would remove bobby, or the real Bob.
    """
    if any(record["id"] == text for record in records):
        return text
    key, lower, network = name_key(text), text.lower(), as_network(text)
    at_address = [r for r in records if network and holds(network, r["address"] or "")]
    named = [r for r in records if key in map(name_key, (r["name"], *r["earlier_names"]))]
    begun = [
        r
        for r in (records if text else ())
        if r["name"].lower().startswith(lower)
        or (len(text) >= _SHORTEST_ID_PREFIX and r["id"].startswith(lower))
    ]
    found = list({r["id"]: r for r in at_address + named}.values()) or begun
    if not found:
        raise NotFound(
            f"no player has the name, id or address {text!r}; `q2sentry status` lists them"
        )
    if len({(r["address"], r["name"]) for r in found}) == 1:
        found = [r for r in found if r["connected"]] or found[-1:]
    choices = [Choice(r["id"], _in_words(r["name"], r["address"], r["connected"])) for r in found]
    if len(found) > 1:
        raise Ambiguous(f"{text!r} fits {len(found)} players", choices)
    if exactly and not at_address and not _same_name(found[0]["name"], text):
        raise Ambiguous(f"nobody is called exactly {text!r}, and this kick bans", choices)
    return choices[0].target


def _case_number(text: str) -> int | None:
    match = _ONLY_A_CASE.fullmatch(text.strip()) or _CASE_OR_NAME.fullmatch(text.strip())
    return int(match[1]) if match else None


def _choice(visit: Visit, players: Mapping[str, Player], book: CaseBook) -> Choice:
    player = players.get(visit.player_id)
    words = _in_words(visit.name, visit.address, bool(player and player.connected))
    if player and player.name != visit.name:
        words += f", now called {player.name!r}"
    cases = "".join(
        f", of case {c.id} ({c.status})" for c in book.own_cases(visit.player_id).values()
    )
    return Choice(visit.player_id, words + cases)


def _in_words(name: str, address: str | None, playing: bool) -> str:
    return f"{name!r} from {address or 'no address'}, {'playing' if playing else 'gone'}"


def _ban_in_words(ban: Ban) -> str:
    words = f"the ban on {ban.name!r} from {ban.address}"
    return f"{words}: {ban.reason}" if ban.reason else words


def _is_never_a_name(text: str) -> bool:
    return bool(_ONLY_A_CASE.fullmatch(text.strip()) or ("/" in text and as_network(text)))


def _same_name(name: str, text: str) -> bool:
    return name.strip().lower() == text.strip().lower()


def _distinct_people(seen: Sequence[Visit], players: Mapping[str, Player]) -> list[Visit]:
    """One for each address, unless it matters there which of several visitors is removed."""
    by_place: dict[Network | None, dict[str, Visit]] = {}
    for visit in seen:
        place = household(visit.address) if visit.address else None
        by_place.setdefault(place, {}).setdefault(visit.player_id, visit)
    people = []
    for visits in by_place.values():
        recent = [visit for player_id, visit in visits.items() if player_id in players]
        playing = any(players[visit.player_id].connected for visit in recent)
        people += recent if playing else list(visits.values())[:1]
    return people


def _visitor(visit: Visit, book: CaseBook) -> Target:
    if not visit.address:
        raise Conflict(f"{visit.name!r} (id {visit.player_id}) has no address to ban")
    undismissed = (c for c in book.own_cases(visit.player_id).values() if c.status != "dismissed")
    case = max(undismissed, key=lambda c: (c.status == "confirmed", c.id), default=None)
    return Target(household(visit.address), visit.name, visit.player_id, case)
