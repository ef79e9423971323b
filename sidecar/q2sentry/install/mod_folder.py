"""The plugin's files in a mod folder. server_plugin/settings.c reads the same names."""

import os
from dataclasses import dataclass
from pathlib import Path

from q2sentry.base.files import replacing
from q2sentry.install.libraries import is_for_windows, is_plugin

DISPLACED_SUFFIX = ".q2sentry-real"
_HEADING = """\
# Settings of the q2sentry plugin, read whenever the server loads the game library.
# The cvars q2sentry_to, q2sentry_name and q2sentry_enable override them.
"""

Owner = tuple[int, int]  # User and group.


@dataclass(frozen=True)
class ModFolder:
    path: Path

    @property
    def settings_file(self) -> Path:
        return self.path / "q2sentry.conf"

    @property
    def key_file(self) -> Path:
        # Engines let clients download neither dot files nor files at the top of the folder.
        return self.path / ".q2sentry.key"

    @property
    def bans_file(self) -> Path:
        """The plugin writes it."""
        return self.path / ".q2sentry.bans"

    def plugins(self) -> list[Path]:
        libraries = (f for f in self.path.glob("*") if f.suffix == ".so" or is_for_windows(f))
        return sorted(filter(is_plugin, libraries))

    def settings(self) -> dict[str, str]:
        """Empty where there is no file."""
        if not self.settings_file.exists():
            return {}
        lines = os.fsdecode(self.settings_file.read_bytes()).splitlines()
        pairs = (line.split("=", 1) for line in lines if "=" in line and line.strip()[0] != "#")
        return {name.strip(): value.strip() for name, value in pairs}

    def key(self) -> bytes:
        """Raises OSError or ValueError."""
        key = bytes.fromhex(self.key_file.read_text(encoding="ascii").lstrip("/"))
        if len(key) != 32:
            raise ValueError("wrong length")
        return key

    def library_behind(self, plugin: Path, settings: dict[str, str]) -> Path:
        return self.path / settings["library"] if settings.get("library") else displaced(plugin)

    def write_settings(self, settings: dict[str, str], owner: Owner | None) -> None:
        lines = "".join(f"{name} = {value}".rstrip() + "\n" for name, value in settings.items())
        with replacing(self.settings_file, 0o644, owner) as file:
            file.write(os.fsencode(_HEADING + lines))

    def write_key(self, key: bytes, owner: Owner | None) -> None:
        # As a console comment: `exec` on the file would otherwise print it as an unknown command.
        with replacing(self.key_file, 0o600, owner) as file:
            file.write(f"//{key.hex()}\n".encode())


def displaced(entry: Path) -> Path:
    """Where the file goes whose place the plugin takes."""
    return entry.with_name(entry.name + DISPLACED_SUFFIX)
