"""A real sidecar process with a simulated server feeding it over UDP, as tests of HTTP need."""

import contextlib
import threading

from q2sentry.base.addresses import Endpoint
from q2sentry.sources.feed.stand_in import StandIn
from support.game import FLAGGED_WITHIN_S, Game, bot_samples
from support.sidecar import wait_for

HOSTILE_NAMES = [
    b"<img src=x onerror=alert(1)>",
    b'"><script>alert(1)</script>',
    b"a\nb\x1b[2J\x8a\xff\xc2",
    b"@everyone [bold]x[/] {{7*7}}",
    b"'; quit; $rcon_password \\",
]


class LiveGame(Game):
    """Plays on in real time in a thread, and faster while `hurry` runs."""

    def __init__(self, stand_in):
        super().__init__()
        self.stand_in = stand_in
        self.turn = threading.RLock()

    def join(self, *args, **kwargs):
        with self.turn:
            super().join(*args, **kwargs)

    def leave(self, *args, **kwargs):
        with self.turn:
            super().leave(*args, **kwargs)

    def hurry(self, seconds):
        with self.turn:
            self.play_through(self.stand_in, seconds)

    def tick(self):
        with self.turn:
            self.stand_in.run_tick(self.records(self.stand_in.tick))


@contextlib.contextmanager
def live_game(sidecar, name="duel"):
    stop = threading.Event()
    with StandIn(
        Endpoint.parse(sidecar.listen), sidecar.state.key(), name, map_name="q2dm1"
    ) as link:
        game = LiveGame(link)

        def play():
            while not stop.wait(0.1):
                game.tick()

        thread = threading.Thread(target=play)
        thread.start()
        try:
            yield game
        finally:
            stop.set()
            thread.join()


def flag_a_bot(sidecar, game, slot=0, name="bot"):
    """Its record, once it has a case."""
    game.join(slot, name, bot_samples())
    game.hurry(FLAGGED_WITHIN_S)

    def with_case():
        return [p for p in sidecar.players() if p["slot"] == slot and p["connected"] and p["case"]]

    return wait_for(with_case)[0]
