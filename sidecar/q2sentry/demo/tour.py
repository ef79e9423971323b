"""Runs a sidecar and a game together, and uses the sidecar as an admin would."""

import asyncio
import tempfile
import threading
from pathlib import Path

from q2sentry.addresses import Endpoint
from q2sentry.app.run import Running, running
from q2sentry.cases.case import Case
from q2sentry.cli.kick import kick
from q2sentry.cli.status import status
from q2sentry.demo.cast import BOT_NAME, cast
from q2sentry.demo.games import Game, stand_in_game
from q2sentry.errors import Q2SentryError, attempting
from q2sentry.settings import Settings
from q2sentry.state_dir import StateDir
from q2sentry.web.app import web_face
from q2sentry.web.report import render_case

_PLAY_S = 150  # Enough for a flag, and a picture worth looking at.
_PATIENCE_S = 120


class _Game:
    """Plays in a thread, since the lab blocks: at full speed at first, then in real time."""

    def __init__(self, game: Game, state: StateDir, to: Endpoint) -> None:
        self.hurrying = True
        self.ticks = 0
        self.stop = threading.Event()
        self._game = game(cast(), state, to)

    def play(self) -> None:
        with self._game as run_tick:
            while not self.stop.wait(0.001 if self.hurrying else 0.1):
                run_tick()
                self.ticks += 1


async def tour(http: str, report: Path, *, simulate: bool, linger: bool) -> None:
    real_game = None if simulate else _find_real_game()
    with tempfile.TemporaryDirectory(prefix="q2sentry-demo-") as folder:
        state = StateDir(Path(folder))
        # Built without reading the environment: the admin's own settings are no part of this.
        settings = Settings.model_construct(state_dir=state.path, listen="127.0.0.1:0", http=http)
        async with running(settings, web_face) as started:
            where = "the real q2ded" if real_game else "a simulated server"
            print(f"1. Three simulated players and a real bot's recorded track play on {where}.")
            game = _Game(real_game or stand_in_game, state, started.listen)
            playing = asyncio.create_task(asyncio.to_thread(game.play))
            try:
                await _show(started, state, game, playing, report)
                if linger:
                    print(f"\nThe pages stay up at http://{started.http}/ until you press Ctrl-C.")
                    print(
                        f"Their buttons ask for this token: {state.secret(state.admin_token_file)}"
                    )
                    await asyncio.shield(playing)
            finally:
                game.stop.set()
                await playing


def _find_real_game() -> Game | None:
    try:
        from q2lab.demo import find_real_game
    except ModuleNotFoundError:  # The lab is in a checkout, and not in the wheel.
        return None
    return find_real_game()


async def _show(
    started: Running, state: StateDir, game: _Game, playing: asyncio.Task[None], report: Path
) -> None:
    casework, http = started.sidecar.casework, str(started.http)
    case = await _first_case(started, game, playing)
    print("\n2. After a few minutes of game time, `q2sentry status` shows a flag.\n")
    await asyncio.to_thread(status, state.path, http)

    exhibits = await casework.exhibits(case)
    print(f"\n3. The evidence is at http://{http}/cases/{case.id}")
    for part in exhibits[0]["sections"][case.detector]:
        if part["part"] == "sentence":
            print(f"   {part['text']}")
    try:
        with attempting(f"save a copy as {report}"):
            report.write_text(render_case(case, exhibits), encoding="utf-8")
        print(f"   A copy is in {report}")
    except Q2SentryError as error:
        print(f"   {error}")

    print(f"\n4. `q2sentry kick {case.player_id}` waits for the server to confirm.")
    await asyncio.to_thread(kick, case.player_id, None, state.path, http)


async def _first_case(started: Running, game: _Game, playing: asyncio.Task[None]) -> Case:
    for _ in range(10 * _PATIENCE_S):
        if (await asyncio.wait([playing], timeout=0.1))[0]:
            playing.result()
        cases = [case for case in started.sidecar.casework.book if case.name == BOT_NAME]
        if cases and game.ticks >= 10 * _PLAY_S:
            game.hurrying = False
            return cases[0]
    raise Q2SentryError(f"the demo's bot was not flagged within {_PATIENCE_S} s")
