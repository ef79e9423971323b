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


def route(path: str, last_part: str | None = None, **query: object) -> str:
    """With whatever the admin typed made safe for a URL. A parameter that is None is left out."""
    if last_part is not None:
        path += "/" + quote(last_part, safe="", errors="replace")
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


class Client:
    """Uses `http.client`, which knows no proxies or redirects that could carry a token off."""

    def __init__(self, state_dir: Path | None, address: str | None, config: Path | None) -> None:
        self.state = find_state_dir(state_dir, config)
        self.endpoint = find_endpoint(address, "http", self.state, config)

    def read(self, path: str) -> Any:
        """Shows a token only where one is asked for."""
        status, answer = self._request("GET", path)
        if status == 401:
            status, answer = self._request("GET", path, self.state.read_token_file)
        return self._checked(status, answer)

    def read_all(self, path: str) -> Any:
        """With addresses, for a user who may read the admin token."""
        is_admin = os.access(self.state.admin_token_file, os.R_OK)
        return self.act("GET", path) if is_admin else self.read(path)

    def act(self, method: str, path: str, body: object = None) -> Any:
        return self._checked(*self._request(method, path, self.state.admin_token_file, body))

    def sign_in_link(self, name: str | None = None, *, read_only: bool = False) -> str:
        """It grants what the token that asks for it does."""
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
    ) -> tuple[int, Any]:
        headers = {"Content-Type": "application/json"}
        if token_file:
            headers["Authorization"] = f"Bearer {self.state.secret(token_file)}"
            headers["X-Q2sentry-Actor"] = quote(
                actor or f"{user_name()} (command line)", errors="replace"
            )
        connection = http.client.HTTPConnection(*self.endpoint, timeout=_TIMEOUT_S)
        try:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, content, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        except OSError as error:
            raise Q2SentryError(
                f"no sidecar answers at http://{self.endpoint} ({error.strerror or error}). "
                "Start `q2sentry serve`, or give its address with --http."
            ) from error
        except (ValueError, http.client.HTTPException) as error:
            raise Q2SentryError(f"what answers at http://{self.endpoint} is no sidecar") from error
        finally:
            connection.close()

    def _checked(self, status: int, answer: Any) -> Any:
        if status == 401:
            raise Q2SentryError(
                f"the sidecar at http://{self.endpoint} does not take the token in "
                f"{self.state.path}. Give its own --state-dir."
            )
        if status != 200:
            error = answer.get("error") if isinstance(answer, dict) else None
            raise Q2SentryError(error or f"http://{self.endpoint} answered with status {status}")
        return answer


def user_name() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
