"""Debian's real Prometheus and Alertmanager, with the files in deploy/."""

import contextlib
import http.server
import json
import shutil
import socket
import subprocess
import threading
import urllib.parse
import urllib.request

import yaml

from support.needs import ROOT, need_program
from support.sidecar import DIRECT, wait_for

DEPLOY = ROOT / "deploy"
TOKEN_COPY = "q2sentry-read.token"


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with DIRECT.open(request, timeout=30) as response:
        return response.read()


@contextlib.contextmanager
def daemon(program, folder, *flags, user=None):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [need_program(program), f"--web.listen-address={address}", *flags]

    def ready():
        assert process.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(OSError):
            return fetch(f"http://{address}/-/ready")

    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, user=user)
    try:
        wait_for(ready)
        yield address
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def receiver(answer=lambda body: 200):
    """A local webhook. Yields its URL, and the list of (status, body) that it has handled."""
    handled = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = answer(body)
            handled.append((status, body))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", handled
        finally:
            server.shutdown()


def alertmanager(tmp_path, *, webhook=None, discord=None):
    folder = shutil.copytree(DEPLOY / "alertmanager", tmp_path / "alertmanager")
    config = yaml.safe_load((folder / "alertmanager.yml").read_text())
    config["route"] |= {"receiver": "discord", "group_wait": "1s", "group_interval": "1s"}
    config["receivers"][1]["discord_configs"][0]["webhook_url"] = discord
    config["receivers"][1]["webhook_configs"] = [{"url": webhook}] if webhook else []
    (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
    flags = ("--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address=")
    return daemon("prometheus-alertmanager", folder, *flags)


def prometheus(tmp_path, sidecar, *alertmanagers):
    folder = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus")
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = list(alertmanagers)
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [sidecar.http]
    shutil.copy(sidecar.state.read_token_file, folder / TOKEN_COPY)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return daemon("prometheus", folder, "--config.file=prometheus.yml", "--storage.tsdb.path=data")


def query(address, expression):
    url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
    return json.loads(fetch(url))["data"]["result"]
