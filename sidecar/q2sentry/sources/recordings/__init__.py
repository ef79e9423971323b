"""Turns demos and track files into tracks on the 10 Hz grid. See docs/recordings.md."""
