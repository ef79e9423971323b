"""Runs Yamagi's q2ded on loopback, in a folder of its own, with headless players."""

import os
import pwd
import secrets
import select
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from q2lab.arena import Arena
from q2lab.client import Client, Phase, Pilot, stand_still
from q2lab.console import Console
from q2lab.engines import stock_library
from q2sentry.base.state_dir import StateDir
from q2sentry.install import Installation, install

FRAME_SECONDS = 0.1
MAPS = ("arena", "arena2")  # The same room under two names.

# In lockstep, each turn of the engine's loop adds `fixedtime` microseconds, rounded down, and the
# server runs only once they make up 1 / cl_maxfps. `timedemo` makes each such run one game frame.
_HALT, _ADVANCE = "fixedtime 0.5", "fixedtime 100000"
_LOCKSTEP = {"fixedtime": 0.5, "cl_maxfps": 20, "timedemo": 1}


class LabServer:
    """In lockstep, time stands still except in `step`: play is exact, and as fast as it can be.

    Otherwise the server keeps its own time, and `step` takes 100 ms a frame.
    """

    def __init__(
        self,
        q2ded: Path,
        *,
        lockstep: bool = True,
        arena: Arena | None = None,
        mod: str = "baseq2",
        cvars: Mapping[str, object] | None = None,
    ) -> None:
        self.clients: list[Client] = []
        self.frames = 0
        self.port = 0
        self.after_frame: Callable[[], object] = lambda: None
        self.lockstep = lockstep
        self._password = secrets.token_hex(8)
        self._cvars = {"public": 0, "deathmatch": 1, "maxclients": 8, "logfile": 0, **(cvars or {})}
        self._console: Console | None = None
        self._rcon = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._rcon.bind(("127.0.0.1", 0))
        self._rcons_sent = 0

        # q2ded refuses root. Its user may be unable to enter TMPDIR or the checkout, hence copies.
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.user = (account.pw_uid, account.pw_gid) if account else None
        self.home = Path(tempfile.mkdtemp(prefix="q2sentry-lab-", dir="/tmp" if account else None))
        self.game_dir = self.home / ".yq2" / mod
        self._program = self.home / "engine" / "q2ded"
        self.real_library = stock_library(self._program, mod)
        self.real_library.parent.mkdir(parents=True)
        shutil.copy(q2ded, self._program)
        if stock_library(q2ded, mod).exists():
            shutil.copy(stock_library(q2ded, mod), self.real_library)
        (self.game_dir / "maps").mkdir(parents=True)
        for name in MAPS:
            (self.game_dir / "maps" / f"{name}.bsp").write_bytes((arena or Arena()).bsp())
        self.hand_over()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._rcon.close()
        shutil.rmtree(self.home, ignore_errors=True)

    def hand_over(self) -> None:
        """Gives all that is in `home` to the user that the server runs as."""
        if self.user:
            for path in [self.home, *self.home.rglob("*")]:
                os.chown(path, *self.user, follow_symlinks=False)

    def install_plugin(
        self, state_dir: StateDir, to: str, *, name: str = "lab", built: Path | None = None
    ) -> Installation:
        library = self.real_library
        return install(
            self.game_dir, state_dir, real_library=library, to=to, name=name, built=built
        )

    def start(self, environment: Mapping[str, str] | None = None) -> str:
        """Starts on the first map, and returns what the server printed."""
        self.hand_over()
        self._rcons_sent = 0
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        command = [str(self._program), "-datadir", str(self.home)]
        command += ["+set", "ip", "127.0.0.1", "+set", "port", str(self.port)]
        command += ["+set", "game", self.game_dir.name]
        environment = {"HOME": str(self.home), **(environment or {})}
        self._console = Console(command, self.home, environment, self.user, self._password)
        self._console.settle()
        pace = _LOCKSTEP if self.lockstep else {}
        for name, value in {**self._cvars, **pace, "rcon_password": self._password}.items():
            self.console(f'set {name} "{value}"')
        self.console(f"map {MAPS[0]}")
        return self.log

    def stop(self) -> int | None:
        """Returns the server's exit status."""
        for client in self.clients:
            client.leave()
        self.clients.clear()
        return self._console.close() if self._console else None

    @property
    def _running(self) -> Console:
        assert self._console, "call start() first"
        return self._console

    @property
    def pid(self) -> int:
        return self._running.process.pid

    @property
    def log(self) -> str:
        return "\n".join(self._running.lines)

    def console(self, command: str) -> str:
        """Runs a line on the server's console, and returns what it printed."""
        return self._running.run(command)

    def rcon(self, command: str) -> None:
        """Has the server run a command at the start of its next frame. The answer is dropped."""
        packet = b"\xff\xff\xff\xffrcon " + f"{self._password} {command}".encode()
        self._rcon.sendto(packet, ("127.0.0.1", self.port))
        self._rcons_sent += 1

    def connect(
        self,
        name: str | bytes,
        pilot: Pilot = stand_still,
        userinfo: Mapping[str, str] | None = None,
        address: str = "127.0.0.1",
    ) -> Client:
        """A client that will connect during the next steps."""
        self.clients.append(Client(self.port, name, pilot, userinfo, address))
        return self.clients[-1]

    def join(
        self,
        name: str | bytes,
        pilot: Pilot = stand_still,
        userinfo: Mapping[str, str] | None = None,
        address: str = "127.0.0.1",
    ) -> Client:
        """Steps until the new client is in the game."""
        client = self.connect(name, pilot, userinfo, address)
        self.step_until(lambda: client.phase in (Phase.IN_GAME, Phase.GONE))
        if not client.in_game:
            raise self._running.failure(f"the server refused a client: {list(client.printed)}")
        return client

    def change_map(self, name: str = MAPS[1], *, reload: bool = False) -> None:
        """Steps until everybody is back. `reload` uses `map`, which loads the library anew."""
        before = {client: client.levels_entered for client in self.clients if client.in_game}
        self.console(f"{'map' if reload else 'gamemap'} {name}")
        self.step_until(lambda: all(c.levels_entered > levels for c, levels in before.items()))

    def step_until(self, condition: Callable[[], object], limit: int = 600) -> None:
        for _ in range(limit):
            if condition():
                return
            self.step()
        raise self._running.failure(f"what was waited for did not happen in {limit} frames")

    def step(self, frames: int = 1) -> None:
        for _ in range(frames):
            for client in self.clients:
                client.listen()
            if self.lockstep:
                self._run_one_frame()
            else:
                self._wait_one_frame()
            for client in self.clients:
                client.listen()
            self.frames += 1
            self.after_frame()

    def _run_one_frame(self) -> None:
        # The server reads packets only in a frame, so this one, sent first, stops it after one.
        self.rcon(_HALT)
        for client in self.clients:
            client.act()
        self._running.type(_ADVANCE)
        self._running.wait_for_hidden_lines(self._rcons_sent)
        self._running.settle()

    def _wait_one_frame(self) -> None:
        for client in self.clients:
            client.act()
        if playing := [client for client in self.clients if client.in_game]:
            select.select(playing[:1], [], [], 3 * FRAME_SECONDS)
        else:
            time.sleep(FRAME_SECONDS)
