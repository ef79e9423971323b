"""Builds the plugin, puts it where the engine looks, checks on it and takes it out again."""

from q2sentry.install.build import build_plugin, save_plugin
from q2sentry.install.checks import Installation, Problem, inspect
from q2sentry.install.placement import Removal, install, uninstall

__all__ = [
    "Installation",
    "Problem",
    "Removal",
    "build_plugin",
    "inspect",
    "install",
    "save_plugin",
    "uninstall",
]
