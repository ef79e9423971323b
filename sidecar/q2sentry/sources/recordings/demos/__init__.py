"""Quake 2 demos: `dm2` and `mvd2` decode messages into levels, and `players` makes tracks."""

from q2sentry.sources.recordings.demos.container import DemoFormat, demo_format, read_demo

__all__ = ["DemoFormat", "demo_format", "read_demo"]
