"""Knows who is who, shows events to every detector, and turns claims into findings. No I/O."""

from q2sentry.engine.engine import Engine
from q2sentry.engine.finding import Finding
from q2sentry.engine.observer import Observer
from q2sentry.engine.roster import Arrival, Player
from q2sentry.engine.servers import Server

__all__ = ["Arrival", "Engine", "Finding", "Observer", "Player", "Server"]
