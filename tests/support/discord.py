"""Stands in for a Discord webhook on loopback, and holds posts to Discord's limits and rules."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "s3cret-token"


class MockDiscord(ThreadingHTTPServer):
    def __init__(self, *refusals):
        """Answers with those statuses first. None is no answer at all."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/webhooks/1/{TOKEN}"
        self.refusals = list(refusals)
        self.requests = 0
        self.messages = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        discord = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        discord.requests += 1
        sound = self.path.endswith("wait=true") and 0 < len(body["content"]) <= 2000
        status = discord.refusals.pop(0) if discord.refusals else 200 if sound else 400
        if not re.fullmatch(r"DiscordBot \(https://\S+, [\w.]+\)", self.headers["User-Agent"]):
            status = 403
        if status is None:
            discord.closing.wait()
            return
        if status == 200:
            discord.messages.append(body)
        self.send_response(status)
        self.end_headers()
        # Without a version in the path, it is in milliseconds.
        wait = {"retry_after": 0.2 if self.path.startswith("/api/v10/") else 200}
        self.wfile.write(json.dumps(wait if status == 429 else {}).encode())

    def log_message(self, *_):
        pass
