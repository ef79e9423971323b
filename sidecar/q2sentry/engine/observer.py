"""What the engine tells whoever drives it."""

from collections.abc import Sequence

from q2sentry.detectors.protocol import Play
from q2sentry.engine.finding import Finding
from q2sentry.engine.roster import Arrival, Player
from q2sentry.engine.servers import Server
from q2sentry.evidence.sequels import Sequel


class Observer:
    """Override what you need."""

    def entered(self, player: Player, arrival: Arrival) -> None: ...
    def renamed(self, player: Player) -> None: ...
    def forgotten(self, player: Player) -> None: ...
    def played(self, play: Play) -> None: ...
    def found(self, player: Player, finding: Finding) -> None: ...
    def lapsed(self, player: Player, finding: Finding) -> None: ...

    def followed_up(self, player: Player, finding: Finding, sequel: Sequel) -> None:
        """Later play has something new to say of the finding, which may stand all the same."""

    def left(self, player: Player) -> None:
        """It comes after the last `played` that holds their play."""

    def beat(self, server: Server) -> None:
        """Its `heartbeat` is new. If that begins a level, the last level's play has been shown."""

    def ended(self, server: Server) -> None:
        """Its game has shut down or been replaced, and all its players have left."""

    def appeared(self, server: Server) -> None:
        """A game came from where no server of its name was known."""

    def guessed(self, server: Server, could_be: Sequence[Server]) -> None:
        """A new game was taken for this server, but may be any of those."""
