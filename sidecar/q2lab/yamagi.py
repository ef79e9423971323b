"""Runs Yamagi's real client on a virtual screen, and plays it by mouse and keyboard."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from q2lab.console import PATIENCE_SECONDS, Console
from q2lab.engines import RENDERER
from q2lab.pictures import required_pictures
from q2lab.screen import Screen
from q2lab.server import LabServer

DEGREES_PER_COUNT = 3 * 0.022  # Of the mouse, at the default `sensitivity` and `m_yaw`.

_KEYS = {"forward": "w", "back": "s", "moveleft": "a", "moveright": "d", "moveup": "space"}
_FIRST_BUTTON = 1
_SETTLED = "q2sentry-lab-settled"
_CVARS = {
    "vid_renderer": "gl1",
    "vid_fullscreen": 0,
    "vid_maxfps": 60,
    "r_mode": -1,
    "r_customwidth": 320,
    "r_customheight": 240,
    "r_vsync": 0,
    "s_initsound": 0,
    "busywait": 0,
    "in_grab": 1,
    "in_initjoy": 0,
    "allow_download": 0,
    "freelook": 1,
    "cl_run": 1,
}


class YamagiClient:
    """A player on a started `LabServer` that keeps its own time (`lockstep=False`).

        with YamagiClient(find_yamagi(), server, "ann") as ann:
            ann.move_mouse(right=200)
            with ann.holding("forward", "attack"):
                server.step(20)

    Each method steps the server until the client has taken the input in, so a busy machine makes
    play slower but loses none. The last of it reaches the server a frame or two later.
    """

    def __init__(
        self, program: Path, server: LabServer, name: str, cvars: Mapping[str, object] | None = None
    ) -> None:
        assert not server.lockstep, "a real client needs a server that keeps its own time"
        self._program = program
        self._server = server
        self._name = name
        self._cvars = {**_CVARS, **(cvars or {}), "name": name}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._screen = stack.enter_context(Screen())
            entrances = self._entrances()
            self._console = self._start()
            stack.callback(self._console.kill)
            self._step_until(lambda: self._entrances() > entrances, "did not enter the game")
            self._take_the_mouse()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        with self._running:
            if not any(failure):  # Quitting tells the server, which would else wait for minutes.
                self._screen.do("key F10")
                self._step_until(self._has_ended, "did not quit")

    @property
    def pid(self) -> int:
        return self._console.process.pid

    @property
    def log(self) -> str:
        return "\n".join(self._console.lines)

    def move_mouse(self, right: int = 0, down: int = 0) -> None:
        """In counts of the mouse. Turning right lowers the yaw."""
        self._do(f"mousemove_relative -- {right} {down}")

    @contextmanager
    def holding(self, *buttons: str) -> Iterator[None]:
        """Of "attack", "forward", "back", "moveleft", "moveright" and "moveup"."""
        self._do(*(_button(each, "down") for each in buttons))
        yield
        self._do(*(_button(each, "up") for each in buttons))

    def _start(self) -> Console:
        # In the server's folder, which its user may enter, and which goes when the server does.
        home = Path(tempfile.mkdtemp(prefix="client-", dir=self._server.home))
        for name in (self._program.name, RENDERER):
            shutil.copy(self._program.with_name(name), home)
        game_dir = home / "baseq2"
        shutil.copytree(self._server.game_dir / "maps", game_dir / "maps")
        (game_dir / "pics").mkdir()
        for path, picture in required_pictures().items():
            (game_dir / path).write_bytes(picture)
        binds = {key: f"+{action}" for action, key in _KEYS.items()}
        binds |= {"mouse1": "+attack", "F9": f"echo {_SETTLED}", "F10": "quit"}
        config = [f'set {name} "{value}"' for name, value in self._cvars.items()]
        config += [f'bind {key} "{command}"' for key, command in binds.items()]
        (game_dir / "autoexec.cfg").write_text("\n".join([*config, ""]))
        self._server.hand_over()

        command = [str(home / self._program.name), "-datadir", str(home)]
        command += ["+set", "ip", "127.0.0.1", "+connect", f"127.0.0.1:{self._server.port}"]
        # Mesa would draw with a thread for each core.
        environment = {"HOME": str(home), "DISPLAY": self._screen.display, "LP_NUM_THREADS": "0"}
        return Console(command, home, environment, self._server.user, _SETTLED)

    def _take_the_mouse(self) -> None:
        # No window manager is there to give it the focus.
        self._screen.do("search --sync --onlyvisible --name Yamagi windowfocus --sync")
        self._do()

    def _do(self, *commands: str) -> None:
        """Input is taken in order, so the echo of a last key proves that the rest was taken."""
        before = self._console.hidden_lines
        for command in (*commands, "key F9"):
            self._screen.do(command)
        self._step_until(lambda: self._console.hidden_lines > before, "takes no input")

    def _entrances(self) -> int:
        return self._server.log.count(f"{self._name} entered the game")

    def _has_ended(self) -> bool:
        return self._console.process.poll() is not None

    def _step_until(self, condition: Callable[[], bool], failure: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            self._server.step()
            hopeless = self._has_ended() or time.monotonic() > deadline
            if condition():
                return
            if hopeless:
                raise self._console.failure(f"the client {failure}")


def _button(name: str, direction: str) -> str:
    return (
        f"mouse{direction} {_FIRST_BUTTON}" if name == "attack" else f"key{direction} {_KEYS[name]}"
    )
