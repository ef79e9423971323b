"""What helps an admin to go through a demo: accuracy, the moments to watch, and a replay."""

from typing import Any, NamedTuple

from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.hits.accuracy import Accuracy
from q2sentry.engine import Engine, Player
from q2sentry.engine.sureness import Sureness
from q2sentry.events import TICKS_PER_SECOND, State, Track


class Review(NamedTuple):
    accuracy: list[Accuracy]
    moments: dict[str, list[str]]
    seekable: bool  # Only a demo can be played in q2pro.
    live_s: float  # In this track alone.
    sureness: Sureness | None


def review_of(
    engine: Engine,
    player: Player,
    track: Track,
    findings: list[dict[str, Any]],
    sureness: Sureness | None,
) -> Review:
    accuracy = engine.detector(HitDetector).shots.accuracy(player.row)
    seekable = track.frame_ticks is not None
    return Review(accuracy, _to_watch(track, findings), seekable, live_s_of(track), sureness)


def live_s_of(track: Track) -> float:
    return int((track.samples["state"] == State.PLAYING).sum()) / TICKS_PER_SECOND


def seek_seconds(track: Track, seconds: float) -> float:
    """What q2pro's `seek` takes. It counts frames, which may be lost or come faster."""
    if track.frame_ticks is None:
        return seconds
    frame = int(track.frame_ticks.searchsorted(round(seconds * TICKS_PER_SECOND)))
    return (track.frames_before + frame) / TICKS_PER_SECOND


def _to_watch(track: Track, findings: list[dict[str, Any]]) -> dict[str, list[str]]:
    """As `m:ss`, by detector. Minutes go past 59, since `seek` knows no hours."""
    seconds: dict[str, set[int]] = {}
    for finding in findings:
        for moment in finding["moments"]:
            seconds.setdefault(finding["detector"], set()).add(int(seek_seconds(track, moment)))
    return {
        detector: [f"{each // 60}:{each % 60:02}" for each in sorted(moments)]
        for detector, moments in seconds.items()
    }


def on_seek_clock(track: Track, details: dict[str, Any]) -> dict[str, Any]:
    """An exhibit's details, with the moments of its evidence as `seek` counts them."""

    def converted(part: dict[str, Any]) -> dict[str, Any]:
        if part["part"] != "moments":
            return part
        return part | {"moments": [(seek_seconds(track, at), text) for at, text in part["moments"]]}

    sections = {name: list(map(converted, parts)) for name, parts in details["sections"].items()}
    footage = details["footage"]
    moments = [
        each | {"seek": seek_seconds(track, each["tick"] / TICKS_PER_SECOND)}
        for each in footage["moments"]
    ]
    return details | {"sections": sections, "footage": footage | {"moments": moments}}
