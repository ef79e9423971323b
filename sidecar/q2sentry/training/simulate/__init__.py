"""Turns real play into what other controls, connections or cheats would give, to learn from."""
