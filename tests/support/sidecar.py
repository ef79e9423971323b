"""Runs the real `q2sentry serve` in a process of its own, on free loopback ports."""

import json
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from q2sentry.base.state_dir import StateDir

BOT_TRACKS = sorted((Path(__file__).parents[1] / "data" / "bots").glob("*.csv.gz"))

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition, timeout=60, what=None):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.05)
    return value


def q2sentry(*arguments, **options):
    command = [sys.executable, "-m", "q2sentry", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class SidecarProcess:
    """`with SidecarProcess(tmp_path / "state") as sidecar:`. A restart keeps its ports."""

    def __init__(self, state_dir, *flags, config="", command=None, **popen):
        self.state = StateDir(Path(state_dir))
        self.listen = self.http = "127.0.0.1:0"
        self.flags = [str(flag) for flag in flags]
        self.process = None
        self._command = command or [sys.executable, "-m", "q2sentry"]
        self._popen = popen
        self._log = self.state.path.with_name(f"{self.state.path.name}.log")
        self._log.parent.mkdir(parents=True, exist_ok=True)
        file = self._log.with_suffix(".toml")
        file.write_text(config)
        self.flags = ["--config", str(file), *self.flags]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def admin_token(self):
        return self.state.secret(self.state.admin_token_file)

    @property
    def read_token(self):
        return self.state.secret(self.state.read_token_file)

    def start(self):
        starts = self.log.count("pages at") if self._log.exists() else 0
        where = ["--state-dir", str(self.state.path), "--listen", self.listen, "--http", self.http]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "serve", *where, *self.flags],
                **{"stdout": log, "stderr": log} | self._popen,
            )
        wait_for(lambda: self.process.poll() is not None or self.log.count("pages at") > starts)
        assert self.process.poll() is None, self.log
        self.listen, self.http = re.findall(r"udp://(\S+); pages at http://(\S+)/", self.log)[-1]
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            try:
                self.process.wait(60)
            finally:
                self.process.kill()
        return self.process and self.process.returncode

    def kill(self):
        self.stop(signal.SIGKILL)

    def request(self, method, path, body=None, token=None, headers=()):
        """The status, and the body: parsed where it is JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        request = urllib.request.Request(f"http://{self.http}{path}", data, headers, method=method)
        try:
            response = DIRECT.open(request, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            raw, kind = response.read(), response.headers.get_content_type()
        if kind == "application/json":
            return response.status, json.loads(raw)
        return response.status, raw.decode() if kind.startswith("text/") else raw

    def read(self, path):
        """As somebody who has only the read token."""
        return self.request("GET", path, token=self.read_token)

    def act(self, method, path, body=None):
        return self.request(method, path, body, self.admin_token)

    def get(self, path):
        status, answer = self.act("GET", path)
        assert status == 200, answer
        return answer

    def players(self):
        return self.get("/v1/players")["players"]

    def player(self, name):
        """The latest with that name, or None."""
        return next((p for p in reversed(self.players()) if p["name"] == name), None)

    def metric(self, name, **labels):
        """The sum of the series with those labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == name and all(sample.labels[k] == str(v) for k, v in labels.items())
        ]
        return sum(values) if values else None

    def cli(self, *arguments):
        return q2sentry(*arguments, "--state-dir", self.state.path)
