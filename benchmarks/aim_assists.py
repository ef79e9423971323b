"""Lays the tests' assists over whole real fights, and judges each person by a model without them.

It takes about ten minutes, so `run.py` leaves it out. models/aim.md has the results.
"""

import sys
from pathlib import Path

from q2sentry.cli.offline_options import SEED
from q2sentry.sources.recordings.fights.track import track_of
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.evaluate.aim import LEAST_INSTANT_HITS, findings_about
from q2sentry.training.fit import aim as fitting

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.fights import ASSISTS, CONDITIONS, HABITS, Overlay, real_fight, real_people


def main() -> None:
    streams = {
        name: HitSeries.of(person, track_of(real_fight(name), name, []))
        for name, person in real_people().items()
    }
    report(streams, fitting.fit(fitting.vary(list(streams.values()), SEED), SEED))


def report(streams: dict[str, HitSeries], fitted: fitting.FittedAim) -> None:
    def found(name: str, fight) -> bool:
        stream = HitSeries.of(streams[name].person, track_of(fight, name, []))
        return bool(findings_about(stream, fitted.without[stream.person]))

    for title, change in (CONDITIONS | HABITS).items():
        flagged = sum(found(name, change(real_fight(name))) for name in streams)
        print(f"people, {title}: {flagged} of {len(streams)}", flush=True)
    busy = [name for name, each in streams.items() if each.instant_hits >= LEAST_INSTANT_HITS]
    overlays = {name: Overlay(real_fight(name)) for name in busy}
    for title, (check, lay) in ASSISTS.items():
        hosts = [name for name in busy if check != "trigger" or streams[name].shows_trigger]
        print(
            f"{title}: {sum(found(n, lay(overlays[n])) for n in hosts)} of {len(hosts)}", flush=True
        )


if __name__ == "__main__":
    main()
