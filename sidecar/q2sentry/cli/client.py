"""How commands talk to a running sidecar."""

import getpass
import http.client
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import find_endpoint, find_state_dir

_TIMEOUT_S = 20  # A kick waits for its plugin.
_TOKEN_VARIABLE = "Q2SENTRY_TOKEN"  # An account's token, used in place of the token files.


class NoAnswer(Q2SentryError):
    pass


def route(path: str, last_part: str | None = None, **query: object) -> str:
    """With whatever the admin typed made safe for a URL. A parameter that is None is left out."""
    if last_part is not None:
        path += "/" + quote(last_part, safe="", errors="replace")
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


class Client:
    """Uses `http.client`, which knows no proxies or redirects that could carry a token off."""

    def __init__(
        self,
        state_dir: Path | None,
        address: str | None,
        config: Path | None,
        *,
        timeout_s: float = _TIMEOUT_S,
    ) -> None:
        self.state = find_state_dir(state_dir, config)
        self.endpoint = find_endpoint(address, "http", self.state, config)
        self._timeout_s = timeout_s
        self._own_token = quote(os.environ.get(_TOKEN_VARIABLE, "").strip(), errors="replace")

    def has_token(self) -> bool:
        """An account's, or the admin's."""
        return bool(self._own_token) or os.access(self.state.admin_token_file, os.R_OK)

    def read(self, path: str) -> Any:
        """Shows a token only where one is asked for."""
        status, answer = self._request("GET", path)
        if status == 401:
            status, answer = self._request("GET", path, self.state.read_token_file)
        return self._checked(status, answer)

    def read_all(self, path: str) -> Any:
        """With addresses, for an admin."""
        return self.act("GET", path) if self.has_token() else self.read(path)

    def download(self, path: str) -> bytes:
        file = self.state.admin_token_file if self.has_token() else self.state.read_token_file
        status, content = self._request("GET", path, file)
        if status != 200:
            self._checked(status, content)
        return content

    def act(self, method: str, path: str, body: object = None) -> Any:
        return self._checked(*self._request(method, path, self.state.admin_token_file, body))

    def sign_in_link(self, name: str | None = None, *, read_only: bool = False) -> str:
        """It grants what the token that asks for it does."""
        if read_only and self._own_token:
            raise Q2SentryError(
                f"a link has the rights of the account in {_TOKEN_VARIABLE}; "
                "unset that to get one that only reads"
            )
        token_file = self.state.read_token_file if read_only else self.state.admin_token_file
        actor = f"{(name or user_name())[:40]} (browser)"
        answer = self._request("POST", "/v1/sign-in-links", token_file, actor=actor)
        return str(self._checked(*answer)["link"])

    def _request(
        self,
        method: str,
        path: str,
        token_file: Path | None = None,
        body: object = None,
        actor: str | None = None,
    ) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"}
        if token_file:
            headers["Authorization"] = f"Bearer {self._own_token or self.state.secret(token_file)}"
            headers["X-Q2sentry-Actor"] = quote(
                actor or f"{user_name()} (command line)", errors="replace"
            )
        connection = http.client.HTTPConnection(*self.endpoint, timeout=self._timeout_s)
        try:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, content, headers)
            response = connection.getresponse()
            return response.status, response.read()
        except OSError as error:
            raise NoAnswer(
                f"no sidecar answers at http://{self.endpoint} ({error.strerror or error}). "
                "Start `q2sentry serve`, or give its address with --http."
            ) from error
        except (ValueError, http.client.HTTPException) as error:
            raise self._no_sidecar() from error
        finally:
            connection.close()

    def _checked(self, status: int, content: bytes) -> Any:
        try:
            answer = json.loads(content)
        except ValueError as error:
            raise self._no_sidecar() from error
        if status == 401:
            where = _TOKEN_VARIABLE if self._own_token else self.state.path
            cure = "The account may be removed." if self._own_token else "Give its own --state-dir."
            raise Q2SentryError(
                f"the sidecar at http://{self.endpoint} does not take the token in {where}. {cure}"
            )
        if status != 200:
            refusal = answer.get("error") if isinstance(answer, dict) else None
            raise Q2SentryError(refusal or f"http://{self.endpoint} answered with status {status}")
        return answer

    def _no_sidecar(self) -> Q2SentryError:
        return Q2SentryError(f"what answers at http://{self.endpoint} is no sidecar")


def local_actor() -> str:
    """For the audit log, where a command changes the state directory itself."""
    return f"admin (system user {user_name()})"


def user_name() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
