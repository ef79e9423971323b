"""Turns seconds of a level into what q2pro's `seek` takes, which counts a demo's frames."""

from typing import Any

from q2sentry.events import TICKS_PER_SECOND, Track


def seek_seconds(track: Track, seconds: float) -> float:
    """The two differ after a lost frame, and in a demo that was recorded above 10 Hz."""
    if track.frame_ticks is None:
        return seconds
    frame = int(track.frame_ticks.searchsorted(round(seconds * TICKS_PER_SECOND)))
    return (track.frames_before + frame) / TICKS_PER_SECOND


def to_watch(track: Track, findings: list[dict[str, Any]]) -> dict[str, list[str]]:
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
