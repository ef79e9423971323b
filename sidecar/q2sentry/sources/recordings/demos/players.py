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
# Somebody who came late or left early must be seen for this long, or for half of the level.
_LEAST_STAY_S = 60
# An unbroken stretch of sight is not biased if the recorder followed them for this long in it.
_LEAST_FOLLOWED_S = 15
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
        caveat, tally = None, tallies[fighter]
        if _seen_in_part(level, occupant, rate):
            if (followed := _followed_frames(level, occupant, rate)).any():
                samples = samples.copy()
                samples["state"][~followed[fighter.first : fighter.last + 1]] = State.NOT_IN_PLAY
                tally = _only_during(tally, set(frame_ticks[followed].tolist()))
            else:
                percent = 100 * len(occupant.rows()) // len(level.frames)
                caveat = f"seen only in part: in {percent}% of another player's demo"
                tally = Tally()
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
    starts, ends = _stretches(samples["state"] == State.PLAYING)
    brief = ends - starts <= longest
    for start, end in zip(starts[brief], ends[brief], strict=True):
        samples["state"][start:end] = State.NOT_IN_PLAY


def _mark_arrivals(samples: Samples) -> None:
    """Some mods respawn a player, or start a round, without the teleport event."""
    playing = samples["state"] == State.PLAYING
    samples["flags"][1:][playing[1:] & (jumps(samples) | ~playing[:-1])] |= TELEPORTED


def _seen_in_part(level: Level, occupant: Occupant, rate: float) -> bool:
    if level.sees_everybody or not occupant.by_body:
        return False
    frames = occupant.rows()["frame"]
    stay = max(int(frames[-1] - frames[0]) + 1, min(_LEAST_STAY_S * rate, len(level.frames) / 2))
    return len(frames) < _SEEN_THROUGHOUT * stay


def _followed_frames(level: Level, occupant: Occupant, rate: float) -> NDArray[np.bool_]:
    """For each frame of the level, whether it lies in a stretch for which they were followed."""
    rows = occupant.rows()
    seen, followed, kept = np.zeros((3, len(level.frames)), np.bool_)
    seen[rows["frame"]], followed[rows["frame"]] = True, rows["followed"]
    for start, end in zip(*_stretches(seen), strict=True):
        kept[start:end] = followed[start:end].sum() >= _LEAST_FOLLOWED_S * rate
    return np.asarray(kept)


def _only_during(tally: Tally, ticks: set[int]) -> Tally:
    return Tally(
        [shot for shot in tally.shots if shot.tick in ticks],
        [each for each in tally.hits if each.hit.tick in ticks],
    )


def _stretches(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A row with the start of each run of True, and a row with its end."""
    return np.flatnonzero(np.diff(np.pad(mask, 1))).reshape(-1, 2).T
