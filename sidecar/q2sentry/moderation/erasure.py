"""Whom `erase` means, and what it takes out of a text. Names get copied, and addresses shared."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from q2sentry.base.text import name_key
from q2sentry.moderation.networks import as_network, holds, household, spelled

ERASED = "(erased)"

_CASE = re.compile(r"case[ :-]?([0-9]{1,18})", re.IGNORECASE)
_SHORTEST_WORD = 3
_IN_CLIPS_FOR_S = 7200  # After they left.
_MOST_LISTED = 8


class Sighting(NamedTuple):
    """A name that something stored gives to a visitor."""

    player_id: str  # Empty for a ban without a case, which knows only the address.
    name: str
    address: str
    first_at: float
    last_at: float
    case_id: int | None = None
    home: str = ""  # The same for one address, where the address itself is not known.


@dataclass(frozen=True)
class Person:
    sightings: Sequence[Sighting]  # Latest first.
    # Those that somebody else has had too. They go only from what is known to be this person's.
    shared_names: Collection[str] = frozenset()
    shared_addresses: Collection[str] = frozenset()
    _patterns: dict[bool, list[re.Pattern[str]]] = field(default_factory=dict, compare=False)

    @cached_property
    def ids(self) -> list[str]:
        return _distinct(each.player_id for each in self.sightings)

    @cached_property
    def names(self) -> list[str]:
        return _distinct(each.name for each in self.sightings if each.name != ERASED)

    @cached_property
    def addresses(self) -> list[str]:
        return _distinct(each.address for each in self.sightings)

    @cached_property
    def case_ids(self) -> list[int]:
        return sorted({each.case_id for each in self.sightings if each.case_id})

    @property
    def target(self) -> str:
        return [*self.ids, *self.addresses, *self.names][0]

    def __str__(self) -> str:
        cases = _few([f"case {each}" for each in self.case_ids])
        visits = f"{len(self.ids)} visit{'s' * (len(self.ids) != 1)}"
        who = _few(list(map(repr, self.names))) or "no name"
        where = _few(self.addresses) or "no known address"
        return f"{who} from {where} ({', '.join(filter(None, [visits, cases]))})"

    def as_record(self) -> dict[str, Any]:
        known = ("target", "ids", "names", "addresses", "case_ids")
        return {key: getattr(self, key) for key in known}

    def lives_at(self, text: str) -> bool:
        """Whether that is one of their addresses, or what a ban on one covers."""
        network = as_network(text)
        return any(network in (household(each), as_network(each)) for each in self.addresses)

    def is_alone_at(self, text: str) -> bool:
        network = as_network(text)
        shared = network and any(holds(network, each) for each in self.shared_addresses)
        return self.lives_at(text) and not shared

    def may_be(self, name: str, at: float) -> bool:
        """For a bystander in a replay of that time, who has nothing but a name."""
        around = (s.first_at <= at <= s.last_at + _IN_CLIPS_FOR_S for s in self.sightings)
        own = [each for each in self.names if each.lower() == name.lower()]
        return bool(own) and (own[0] not in self.shared_names or any(around))

    def is_subject_of(self, line: str) -> bool:
        return any(player_id in line for player_id in self.ids)

    def out_of_words(self, text: str, *, theirs: bool = False) -> str:
        """Of what a person wrote. `theirs` says that it is about them."""
        for pattern in self._patterns_for(theirs=theirs):
            text = pattern.sub(ERASED, text)
        return text

    def out_of_line(self, line: str, *, theirs: bool = False) -> str:
        """Of what the sidecar wrote, which quotes names, and may end in a person's words."""
        theirs = theirs or self.is_subject_of(line)
        own, colon, words = self._patterns_for(theirs=theirs)[0].sub(ERASED, line).partition(": ")
        return own + colon + self.out_of_words(words, theirs=theirs)

    def _patterns_for(self, *, theirs: bool) -> list[re.Pattern[str]]:
        """One for quoted names and for addresses, and one for names as words."""
        if theirs not in self._patterns:
            names = [name for name in self.names if theirs or name not in self.shared_names]
            quoted = {form for name in names for form in _quotations(name)}
            places = {
                form
                for address in self.addresses
                if theirs or address not in self.shared_addresses
                for form in (address, spelled(household(address)))
            }
            words = {
                name.strip()
                for name in names
                if any(map(str.isalpha, name)) and (theirs or len(name.strip()) >= _SHORTEST_WORD)
            }
            self._patterns[theirs] = [
                re.compile(
                    rf"(?<=['\"`]){_any(quoted)}(?=['\"`])|(?<![\d.]){_any(places)}(?!\w)", re.I
                ),
                re.compile(rf"(?<![^\W_])(?<!\((?=erased\))){_any(words)}(?![^\W_])", re.I),
            ]
        return self._patterns[theirs]


class Crowd:
    """Everybody of whom anything is stored."""

    def __init__(self, sightings: Iterable[Sighting], links: Mapping[str, Collection[str]]) -> None:
        self._links = links
        self._visitors: dict[str, list[Sighting]] = defaultdict(list)
        for each in sorted(sightings, key=lambda each: -each.last_at):
            self._visitors[each.player_id or each.address].append(each)
        self._by_last_name: dict[str, list[str]] = defaultdict(list)
        self._bans: dict[str, list[str]] = defaultdict(list)  # By household.
        for key, seen in self._visitors.items():
            if not seen[0].player_id:
                self._bans[self._home(key)].append(key)
            if seen[0].name != ERASED:
                self._by_last_name[name_key(seen[0].name)].append(key)

    def matching(self, text: str) -> list[Person]:
        """One person is the visitors with one name and household, and those linked to them."""
        groups: dict[object, set[str]] = defaultdict(set)
        for key, is_by_name in self._seeds(text):
            groups[(self._home(key) if is_by_name else None) or key].add(key)
        people: list[set[str]] = []
        for keys in map(self._widened, groups.values()):
            same = [each for each in people if each & keys]
            people = [each for each in people if not each & keys] + [keys.union(*same)]
        return [Person(self._sightings(keys)) for keys in people]

    def as_one(self, people: Iterable[Person]) -> Person:
        """With what they have in common with the rest."""
        own = sorted((s for each in people for s in each.sightings), key=lambda s: -s.last_at)
        keys, whole = {each.player_id or each.address for each in own}, Person(own)
        others = [s for key, seen in self._visitors.items() if key not in keys for s in seen]
        names = {each.name.strip().lower() for each in others}
        homes = {spelled(household(each)) for each in {s.address for s in others} if each}
        return Person(
            own,
            {name for name in whole.names if name.strip().lower() in names},
            {each for each in whole.addresses if spelled(household(each)) in homes},
        )

    def _seeds(self, text: str) -> Iterator[tuple[str, bool]]:
        case, wanted = _CASE.fullmatch(text.strip()), name_key(text)
        network = household(text) if as_network(text) else None
        known = self._visitors.get(text)
        if known and known[0].player_id:  # So that nobody can spoil an id by taking it as a name.
            yield text, False
            return
        for key, seen in self._visitors.items():
            if case:
                yield from ((key, False) for each in seen if each.case_id == int(case[1]))
            elif network:
                yield from ((key, False) for each in seen if holds(network, each.address))
            elif any(each.name != ERASED and name_key(each.name) == wanted for each in seen):
                yield key, True

    def _widened(self, keys: set[str]) -> set[str]:
        waiting, found = list(keys), set(keys)
        asked: set[tuple[str, str]] = set()
        while waiting:
            key = waiting.pop()
            name, home = name_key(self._visitors[key][0].name), self._home(key)
            near = set(self._links.get(key, ())) & self._visitors.keys()
            worn = {each.name for each in self._visitors[key]}
            near |= {ban for ban in self._bans.get(home, ()) if self._visitors[ban][0].name in worn}
            if home and (name, home) not in asked:
                asked.add((name, home))
                near |= {each for each in self._by_last_name[name] if self._home(each) == home}
            waiting += near - found
            found |= near
        return found

    def _home(self, key: str) -> str:
        seen = self._visitors[key]
        address = next((each.address for each in seen if each.address), None)
        return spelled(household(address)) if address else max(each.home for each in seen)

    def _sightings(self, keys: set[str]) -> list[Sighting]:
        seen = (each for key in sorted(keys) for each in self._visitors[key])
        return sorted(seen, key=lambda each: -each.last_at)


def stranger(text: str) -> Person:
    """Somebody of whom no visit is left, but who may still be in a replay or in the audit log."""
    network = as_network(text)
    return Person(
        [Sighting("", "" if network else text, spelled(network) if network else "", 0, 0)]
    )


def names_exactly(text: str, person: Person) -> bool:
    """False where the text is only like one of their names."""
    by_name = name_key(text) in map(name_key, person.names) and not as_network(text)
    return not by_name or text.strip().lower() in (name.strip().lower() for name in person.names)


def _quotations(name: str) -> set[str]:
    """As Python and as a Discord code span spell it."""
    return {name, repr(name)[1:-1], name.strip().replace("`", "'").replace("\\", "\u29f5")} - {""}


def _any(texts: Collection[str]) -> str:
    longest_first = sorted(texts, key=len, reverse=True)
    return f"(?:{'|'.join(map(re.escape, longest_first))})" if texts else "(?!)"


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _few(texts: Sequence[str]) -> str:
    rest = [f"{len(texts) - _MOST_LISTED} more"] if len(texts) > _MOST_LISTED else []
    return ", ".join([*texts[:_MOST_LISTED], *rest])
