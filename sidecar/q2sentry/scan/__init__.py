"""Judges recordings offline, with the engine that live traffic meets."""
