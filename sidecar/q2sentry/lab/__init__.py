"""A real Quake 2 server to try things on, with no game data."""

from q2sentry.lab.arena import Arena, spawn_point
from q2sentry.lab.brawl import Brawler
from q2sentry.lab.client import Client, Phase, Pilot, stand_still
from q2sentry.lab.engines import find_q2ded
from q2sentry.lab.protocol import ATTACK, Command, PlayerState
from q2sentry.lab.server import MAPS, LabServer
from q2sentry.lab.steering import TrackPilot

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
    "find_q2ded",
    "spawn_point",
    "stand_still",
]
