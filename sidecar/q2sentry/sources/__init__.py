"""Bytes in, events out: the live feed and recordings. They know nothing that comes after."""
