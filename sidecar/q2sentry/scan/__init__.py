"""Judges recordings offline, with the judge that live traffic meets."""
