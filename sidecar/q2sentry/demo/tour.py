"""Runs a sidecar and a game together, and uses the sidecar as an admin would."""

import asyncio
import tempfile
import threading
from pathlib import Path

from q2sentry.base.addresses import Endpoint
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.state_dir import StateDir
from q2sentry.cli.bans import ban
from q2sentry.cli.client import Client
from q2sentry.cli.kick import kick
from q2sentry.cli.status import status
from q2sentry.demo.cast import AIMBOT_NAME, BOT_NAME, WALLHACKER_NAME, cast
from q2sentry.demo.games import Game, stand_in_game
from q2sentry.moderation.case import Case
from q2sentry.service.run import Running, running
from q2sentry.settings import Settings
from q2sentry.web.app import web_face
from q2sentry.web.briefing import foremost_comparisons
from q2sentry.web.report import SavedCase, render_cases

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
        settings = Settings.model_construct(
            state_dir=state.path, listen="127.0.0.1:0", http=http, actions={"sight": "alert"}
        )
        async with running(settings, web_face) as started:
            where = "the real q2ded" if real_game else "a simulated server"
            print(f"1. Four simulated players and a real bot's recorded track play on {where}.")
            print("   One of the four has an aimbot, and one sees through walls.")
            game = _Game(real_game or stand_in_game, state, started.listen)
            playing = asyncio.create_task(asyncio.to_thread(game.play))
            try:
                await _show(started, state, game, playing, report, signing_in=linger)
                if linger:
                    link = await _sign_in_link(started, state, "/")
                    print(f"\nThe pages stay up until you press Ctrl-C: {link}")
                    token = state.secret(state.admin_token_file)
                    print(f"Each link signs in once. Another browser asks for this token: {token}")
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


async def _sign_in_link(started: Running, state: StateDir, path: str) -> str:
    link = await asyncio.to_thread(Client(state.path, str(started.http), None).sign_in_link)
    return link.replace("/#", f"{path}#")


async def _show(
    started: Running,
    state: StateDir,
    game: _Game,
    playing: asyncio.Task[None],
    report: Path,
    *,
    signing_in: bool,
) -> None:
    viewing, http = started.sidecar.viewing, str(started.http)
    _, aimbot, bot = cases = await _cases(started, game, playing)
    print("\n2. After a few minutes of game time, `q2sentry status` shows three findings.\n")
    await asyncio.to_thread(status, state_dir=state.path, http=http)

    print("\n3. Each has a case, with its evidence and a replay through their eyes.")
    saved = [SavedCase(case, await viewing.case(case, admin=True)) for case in cases]
    for case, exhibits, _ in saved:
        path = f"/cases/{case.id}"
        link = await _sign_in_link(started, state, path) if signing_in else f"http://{http}{path}"
        print(f"\n   {case.name}: {link}\n   {case.reason.capitalize()}.")
        for part in foremost_comparisons(exhibits[0], [case.detector]):
            people = f"people: {part['low']:.1f} to {part['high']:.1f}"
            print(f"   - {part['title']}: {part['value']:.1f} {part['unit']} ({people})")
    try:
        with attempting(f"save a copy as {report}"), replacing(report) as file:
            file.write(render_cases(saved).encode())
        print(f"\n   A copy of all three is in {report}")
    except Q2SentryError as error:
        print(f"\n   {error}")

    print(f"\n4. `q2sentry kick {bot.name}` waits for the server to confirm.")
    await asyncio.to_thread(kick, bot.name, state_dir=state.path, http=http)
    print(f"\n5. `q2sentry ban {aimbot.name} --minutes 60` also keeps the address out.")
    await asyncio.to_thread(
        ban, aimbot.name, minutes=60, reason="aimbot (simulated)", state_dir=state.path, http=http
    )


async def _cases(started: Running, game: _Game, playing: asyncio.Task[None]) -> list[Case]:
    wanted = [(WALLHACKER_NAME, "sight"), (AIMBOT_NAME, "aim"), (BOT_NAME, "movement")]
    for _ in range(10 * _PATIENCE_S):
        if (await asyncio.wait([playing], timeout=0.1))[0]:
            playing.result()
        cases = {(case.name, case.topic): case for case in started.sidecar.casework.book}
        if cases.keys() >= set(wanted) and game.ticks >= 10 * _PLAY_S:
            game.hurrying = False
            return [cases[each] for each in wanted]
    raise Q2SentryError(f"the demo's three cheats were not all found within {_PATIENCE_S} s")
