"""Judges the real fights that hold every command as a 10 Hz server would report them.

It takes about a quarter of an hour, so `run.py` leaves it out. models/aim.md has the results.
"""

import sys
from functools import partial
from pathlib import Path

from q2sentry.sources.recordings.fights.tables import rows_are_commands
from q2sentry.training.simulate.aim_streams import STREAM_ASSISTS, STREAM_HABITS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.fights import FIGHTS, Overlay, real_fight, real_people, tapping
from support.served import LINES, at_ten_hertz, checks_that_find, with_trigger

_HONEST = {
    "as recorded": lambda fight: fight,
    "6 taps a second": partial(tapping, per_second=6),
    **{
        name: partial(with_trigger, change=STREAM_HABITS[name])
        for name in ("a reaction of 180 ± 20 ms", "clicks timed to 60 ± 25 ms")
    },
}
_ASSISTS = {
    "pull of 600 ms": lambda fight: Overlay(fight).pull(0.6),
    "instant trigger": lambda fight: Overlay(fight).trigger(),
    **{
        name: partial(with_trigger, change=STREAM_ASSISTS[name])
        for name in ("trigger after 60 ms", "trigger after 100 ms")
    },
}


def main() -> None:
    recorded = [real_fight(name) for name in real_people() if rows_are_commands(FIGHTS / name)]
    for enemy, changes in (("drawn", _HONEST | _ASSISTS), ("received", _ASSISTS)):
        hosts = [at_ten_hertz(fight, received=enemy == "received") for fight in recorded]
        for title, change in changes.items():
            fights = list(map(change, hosts))
            for line in LINES:
                found = [checks for fight in fights if (checks := checks_that_find(fight, line))]
                by = ", ".join(sorted(set().union(*found))) or "no check"
                print(f"{title}, as {enemy}, {line}: {len(found)} of {len(fights)}, by {by}")


if __name__ == "__main__":
    main()
