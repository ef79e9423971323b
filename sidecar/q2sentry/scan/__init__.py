"""Judges recordings offline, with the same engine as live play."""
