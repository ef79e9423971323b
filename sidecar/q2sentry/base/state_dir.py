"""What lives where in the state directory, and the secrets in it."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing

SECRET_BYTES = 32


def default_state_dir() -> Path:
    return platformdirs.user_state_path("q2sentry")


@dataclass(frozen=True)
class StateDir:
    path: Path

    @property
    def key_file(self) -> Path:
        return self.path / "key"

    @property
    def admin_token_file(self) -> Path:
        return self.path / "admin.token"

    @property
    def read_token_file(self) -> Path:
        return self.path / "read.token"

    @property
    def sessions_file(self) -> Path:
        return self.path / "sessions"

    @property
    def announcement_file(self) -> Path:
        return self.path / "running.json"

    @property
    def database_file(self) -> Path:
        return self.path / "q2sentry.sqlite"

    @property
    def model_file(self) -> Path:
        """The admin's own model. It replaces the shipped one while it exists."""
        return self.path / "model.npz"

    @property
    def recordings(self) -> Path:
        return self.path / "recordings"

    def labelled(self, label: Literal["human", "bot"]) -> Path:
        """The tracks of dismissed or confirmed cases, in one folder per person."""
        return self.path / "labelled" / label

    def key(self, *, create: bool = False) -> bytes:
        """The key that signs every datagram."""
        return bytes.fromhex(self.secret(self.key_file, create=create))

    def secret(self, file: Path, *, create: bool = False) -> str:
        with attempting(f"read or create {file}"):
            if create and not file.exists():
                self._create_secret(file)
            if not file.exists():
                raise Q2SentryError(
                    f"{file} does not exist. Run this as the sidecar's user, or give the "
                    "--state-dir that it uses. If there is no sidecar yet, start `q2sentry serve`."
                )
            text = file.read_text(encoding="ascii", errors="replace").strip()
        if len(text) != 2 * SECRET_BYTES or text.strip("0123456789abcdefABCDEF"):
            raise Q2SentryError(
                f"{file} is damaged: it must hold {2 * SECRET_BYTES} hexadecimal digits. "
                "Restore it, or delete it to get a new one."
            )
        return text

    def _create_secret(self, file: Path) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(file, mode=0o600, keep_old=True) as stream:  # Another process may be first.
            stream.write(f"{secrets.token_hex(SECRET_BYTES)}\n".encode())
