"""Which gun a muzzle flash stands for. The names are the plugin's."""

from collections.abc import Mapping
from typing import NamedTuple

from q2sentry.sources.recordings.demos.effects import NO_FLASH


class Weapon(NamedTuple):
    name: str
    bullets: int = 1
    spread_deg: float = 0.0
    speed: float = 0.0  # Of its projectile, in units a second. 0 for an instant weapon.
    explodes: bool = False
    traced: bool = True  # False where a wound cannot be traced back to its shot.


RAILGUN = Weapon("railgun")
_STOCK = {
    0: Weapon("blaster", speed=1000),
    1: Weapon("machinegun", spread_deg=5),
    2: Weapon("shotgun", spread_deg=5),
    **{2 + bullets: Weapon("chaingun", bullets, spread_deg=5) for bullets in (1, 2, 3)},
    6: RAILGUN,
    7: Weapon("rocket_launcher", speed=650, explodes=True),
    8: Weapon("grenade_launcher", traced=False),
    12: Weapon("bfg", traced=False),
    13: Weapon("super_shotgun", spread_deg=13),
    14: Weapon("hyperblaster", speed=1000),
}

# By the folder of the gun's model. Recoil moves Action's bullets, so it counts as spread.
_ACTION_GUNS = {
    "v_blast": Weapon("mk23", spread_deg=4),
    "v_dual": Weapon("akimbo", spread_deg=6),
    "v_machn": Weapon("mp5", spread_deg=6),
    "v_m4": Weapon("m4", spread_deg=16),
    "v_shotg": Weapon("super90", spread_deg=9),
    "v_cannon": Weapon("cannon", spread_deg=25),
    "v_sniper": Weapon("sniper", spread_deg=6),
}
_ACTION_FLASHES = {0: "v_blast", 2: "v_shotg", 7: "v_m4", 13: "v_cannon", 14: "v_sniper"}
_ANY_ACTION_GUN = (1, NO_FLASH)  # Some versions give nearly all guns the machinegun's flash.
_UNKNOWN = Weapon("unknown", spread_deg=16)


class Armoury:
    def __init__(self, mod: bytes, models: Mapping[int, str]) -> None:
        self._folders = {
            index: path.rpartition("/")[0].rpartition("/")[2] for index, path in models.items()
        }
        self.is_action = mod == b"action" or {"v_m4", "v_sniper"} <= set(self._folders.values())

    def weapon(self, flash: int, gun_model: int) -> Weapon | None:
        """None for a flash that is no shot, such as a respawn's."""
        if not self.is_action:
            return _STOCK.get(flash)
        if flash not in (*_ACTION_FLASHES, *_ANY_ACTION_GUN):
            return None
        # A scope hides the gun in hand, and a body does not show it.
        in_hand = _ACTION_GUNS.get(self._folders.get(gun_model & 0x1FFF, ""))
        return in_hand or _ACTION_GUNS.get(_ACTION_FLASHES.get(flash, ""), _UNKNOWN)
