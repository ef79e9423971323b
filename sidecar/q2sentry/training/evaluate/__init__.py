"""Measures models on people whom they have not seen, and on cheats that none learns from."""
