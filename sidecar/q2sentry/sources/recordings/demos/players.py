"""Turns what a level saw into tracks, and says whose must not be judged."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import SAMPLE, TELEPORTED, TICKS_PER_SECOND, Samples, State, Track
from q2sentry.sources.recordings.demos.combat.fighter import Fighter
from q2sentry.sources.recordings.demos.combat.tally import Tally, tally_level
from q2sentry.sources.recordings.demos.frame_rate import frame_rate
from q2sentry.sources.recordings.demos.level import Level, Occupant
from q2sentry.sources.recordings.demos.lost_frames import after_losses
from q2sentry.sources.recordings.demos.teams import find_teams
from q2sentry.sources.recordings.grid import jumps, to_grid

# Whom a client sees depends on where they are, so a partial view is a biased one.
_SEEN_THROUGHOUT = 0.98
# At some intermissions everybody, spectators included, is alive for a frame.
_LONGEST_FLICKER_S = 0.25


def level_tracks(level: Level, level_number: int, frames_before: int) -> Iterator[Track]:
    rate = frame_rate(level)
    numbers = np.asarray(level.frames)
    seconds = (numbers - numbers[0]) / rate
    played = {
        Fighter(occupant, samples, numbers): (occupant, samples)
        for occupant, samples in _players(level, rate)
    }
    tallies = tally_level(level, list(played), seconds.tolist(), rate)
    teams = find_teams(
        level.mod,
        {fighter: occupant.skin for fighter, (occupant, _) in played.items()},
        {fighter: tally.victims for fighter, tally in tallies.items()},
    )
    frame_ticks = np.rint(seconds * TICKS_PER_SECOND).astype(np.int64)
    owners: Counter[int] = Counter()
    for fighter, (occupant, samples) in played.items():
        owners[occupant.slot] += 1
        caveat = _caveat(level, occupant)
        tally = Tally() if caveat else tallies[fighter]
        yield Track(
            occupant.name or f"slot {occupant.slot}",
            occupant.slot,
            *to_grid(seconds[fighter.first : fighter.last + 1], samples),
            level=level_number,
            owner=owners[occupant.slot],
            caveat=caveat,
            hits=tally.hits,
            shots=tally.shots,
            team=teams.get(fighter, ""),
            skin=occupant.skin,
            map_name=level.models.get(1, "").removeprefix("maps/").removesuffix(".bsp"),
            map_checksum=level.map_checksum,
            frame_ticks=frame_ticks,
            frames_before=frames_before,
        )
    level.occupants.clear()
    level.effects.clear()


def _players(level: Level, rate: float) -> Iterator[tuple[Occupant, Samples]]:
    has_bodies = not all(occupant.rows()["bodiless"].all() for occupant in level.occupants)
    renumbered = level.may_hide_losses and rate == TICKS_PER_SECOND
    breaks = after_losses(level) if renumbered else np.zeros(len(level.frames), np.bool_)
    for occupant in sorted(level.occupants, key=lambda occupant: occupant.slot):
        rows = occupant.rows()
        if has_bodies:  # Then whoever is alive without one is an observer.
            rows["state"][rows["bodiless"] & (rows["state"] == State.PLAYING)] = State.NOT_IN_PLAY
        rows["teleport"] |= breaks[rows["frame"]]
        level.budget.spend_samples(int(rows["frame"][-1] - rows["frame"][0]) + 1 - len(rows))
        samples = _samples(rows)
        _drop_flickers(samples, int(_LONGEST_FLICKER_S * rate))
        if (samples["state"] == State.PLAYING).any():
            _mark_arrivals(samples)
            yield occupant, samples


def _samples(rows: NDArray[np.void]) -> Samples:
    """A sample for every frame from first sight to last. Absence is not play, nor is it loss."""
    places = rows["frame"] - rows["frame"][0]
    seen = np.zeros(len(rows), SAMPLE)
    for axis in "xyz":
        seen[axis] = rows[axis] / 8
    seen["yaw"] = rows["yaw"] * (360 / 65536)
    seen["pitch"] = rows["pitch"].astype(np.int16) * (360 / 65536)
    samples = np.repeat(seen, np.diff(places, append=places[-1] + 1))
    samples["state"] = State.NOT_IN_PLAY
    samples["state"][places] = rows["state"]
    samples["flags"][places] = rows["teleport"] * TELEPORTED
    return samples


def _drop_flickers(samples: Samples, longest: int) -> None:
    playing = np.pad(samples["state"] == State.PLAYING, 1)
    starts, ends = np.flatnonzero(np.diff(playing)).reshape(-1, 2).T
    brief = ends - starts <= longest
    for start, end in zip(starts[brief], ends[brief], strict=True):
        samples["state"][start:end] = State.NOT_IN_PLAY


def _mark_arrivals(samples: Samples) -> None:
    """Some mods respawn a player, or start a round, without the teleport event."""
    playing = samples["state"] == State.PLAYING
    samples["flags"][1:][playing[1:] & (jumps(samples) | ~playing[:-1])] |= TELEPORTED


def _caveat(level: Level, occupant: Occupant) -> str | None:
    share = len(occupant.rows()) / len(level.frames)
    if level.sees_everybody or not occupant.by_body or share >= _SEEN_THROUGHOUT:
        return None
    return f"seen only in part: in {int(share * 100)}% of another player's demo"
