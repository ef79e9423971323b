"""An anti-cheat sidecar for Quake 2 servers. docs/architecture.md says what is public."""

__version__ = "0.3.0"
