"""What lives where in the state directory, and the secrets in it."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs

from q2sentry.errors import Q2SentryError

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
        try:
            if create and not file.exists():
                self._create_secret(file)
            text = file.read_text(encoding="ascii", errors="replace").strip()
        except FileNotFoundError:
            raise Q2SentryError(
                f"{file} does not exist. Start `q2sentry serve` once, "
                "or give the --state-dir that it uses."
            ) from None
        except OSError as error:
            raise Q2SentryError(f"cannot read or create {file}: {error.strerror}") from error
        if len(text) != 2 * SECRET_BYTES or text.strip("0123456789abcdefABCDEF"):
            raise Q2SentryError(
                f"{file} is damaged: it must hold {2 * SECRET_BYTES} hexadecimal digits. "
                "Restore it, or delete it to get a new one."
            )
        return text

    def _create_secret(self, file: Path) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linked into place, so a crash or a rival process never leaves half a secret.
        draft = file.with_name(f".{file.name}.{os.getpid()}")
        try:
            draft.touch(mode=0o600)
            with draft.open("w", encoding="ascii") as stream:
                stream.write(secrets.token_hex(SECRET_BYTES) + "\n")
                stream.flush()
                os.fsync(stream.fileno())
            os.link(draft, file)
        except FileExistsError:
            pass
        finally:
            draft.unlink(missing_ok=True)
