"""A demo states no teams. In a team game, the mod dresses each team in one skin."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

Player = TypeVar("Player")

_ALWAYS_IN_TEAMS = (b"opentdm",)
_FLAG_SKINS = ("ctf_r", "ctf_b")
_LEAST_EXPECTED = 5


def find_teams(
    mod: bytes, skins: Mapping[Player, str], hits: Mapping[Player, Counter[Player]]
) -> dict[Player, str]:
    """Empty for a game that is not seen to have teams. `hits` are by attacker and victim."""
    colours = {player: skin.rpartition("/")[2] for player, skin in skins.items()}
    if set(_FLAG_SKINS) <= set(colours.values()) and (
        2 * sum(colour in _FLAG_SKINS for colour in colours.values()) > len(colours)
    ):
        return {player: colour for player, colour in colours.items() if colour in _FLAG_SKINS}
    return dict(skins) if mod in _ALWAYS_IN_TEAMS or _spare_their_like(skins, hits) else {}


def _spare_their_like(skins: Mapping[Player, str], hits: Mapping[Player, Counter[Player]]) -> bool:
    """Strangers pick the same skin too, but then hit each other as often as anybody."""
    wearers = Counter(skins.values())
    friendly = by_chance = 0.0
    for attacker, victims in hits.items():
        skin = skins[attacker]
        friendly += sum(count for victim, count in victims.items() if skins[victim] == skin)
        by_chance += victims.total() * (wearers[skin] - 1) / max(1, len(skins) - 1)
    return by_chance >= _LEAST_EXPECTED and friendly < by_chance / 3
