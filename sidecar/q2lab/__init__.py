"""A real Quake 2 server to try things on, with no game data."""

from q2lab.arena import Arena, spawn_point
from q2lab.brawl import Brawler
from q2lab.client import Client, Phase, Pilot, stand_still
from q2lab.engines import find_q2ded, find_yamagi
from q2lab.protocol import ATTACK, Command, PlayerState
from q2lab.server import MAPS, LabServer
from q2lab.steering import TrackPilot
from q2lab.yamagi import YamagiClient

__all__ = [
    "ATTACK",
    "MAPS",
    "Arena",
    "Brawler",
    "Client",
    "Command",
    "LabServer",
    "Phase",
    "Pilot",
    "PlayerState",
    "TrackPilot",
    "YamagiClient",
    "find_q2ded",
    "find_yamagi",
    "spawn_point",
    "stand_still",
]
