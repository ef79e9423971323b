"""Gives each hit the commands around its shot, and where the victim was at each.

A client draws the others between the two newest samples that have reached it. So a command is set
against the newer of those, and the flag ON_EARLIER_TARGET against the older.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import MOST_TICKS_AT_ONCE, Play, SeatedHit
from q2sentry.detectors.rows import runs
from q2sentry.engine.crosshairs import Crosshairs
from q2sentry.engine.finding import Connection
from q2sentry.engine.poses import Poses
from q2sentry.engine.roster import Player
from q2sentry.engine.screens import Timed, timed
from q2sentry.events import ATTACK, DEGREES_PER_UNIT, DISTURBED, INPUT, TICKS_PER_SECOND, joined
from q2sentry.evidence.gaze import MOST_LAG_TICKS
from q2sentry.geometry import LONGEST_MS, Bursts, Sightlines, aimed_commands, around_shot, merged

# A hit whose projectile flew for longer gets no commands.
_KEPT_TICKS = 4 * TICKS_PER_SECOND
_PAUSE_MS = 200
_POSES_KEPT = MOST_TICKS_AT_ONCE + _KEPT_TICKS + MOST_LAG_TICKS + 3


_SENT = np.dtype(
    [
        ("tick", "<i8"),
        ("presses", "<u4"),  # Of the trigger, so far.
        ("strays", "<u4"),  # Those at nobody.
        ("received", "<f8"),
        ("command", INPUT),
    ]
)
_Sent = NDArray[np.void]


@dataclass(slots=True)
class _Attacker:
    # The last tick of each piece, and its `_SENT`. Bytes cost far less to cut and join than arrays.
    recent: deque[tuple[int, bytes]] = field(default_factory=lambda: deque(maxlen=2 * _KEPT_TICKS))
    bursts: Bursts = field(default_factory=Bursts)


class _Span(NamedTuple):
    number: int  # The hit's, in its batch.
    row: int
    victim_row: int
    sent: _Sent
    shot: int
    strays: int


class Aiming:
    def __init__(self, most_players: int, players: Mapping[Connection, Player]) -> None:
        self._players = players
        self._poses = Poses(most_players, _POSES_KEPT)
        self._crosshairs = Crosshairs(self._poses)
        self._attackers: dict[int, _Attacker] = {}
        self._counts = np.zeros((most_players, 2), np.int64)  # Presses and strays.
        self._attacking = np.zeros(most_players, np.bool_)

    def open(self, row: int) -> None:
        """A new connection has this row."""
        self._poses.clear(row)
        self._attackers.pop(row, None)
        self._counts[row] = self._attacking[row] = 0

    def take(self, play: Play, players: Mapping[int, Player]) -> Play:
        """The same, with its aim. Each hit that came without its commands now has them."""
        self._poses.add(play.rows, play.ticks, play.samples)
        if len(play.commands):
            order = np.argsort(play.command_rows, kind="stable")
            sent = timed(play, order, self._poses)
            self._keep(sent, players)
            play = replace(play, find_aim=partial(self._crosshairs.aim, sent, order, players))
        hits = self._with_commands(play.hits, players)
        return replace(play, hits=hits, hits_as_sent=play.hits)

    def _keep(self, new: Timed, players: Mapping[int, Player]) -> None:
        rows, ticks, commands, received, _ = new
        starts, sizes = runs(rows)
        ends, own_rows = starts + sizes, rows[starts]

        attacking = commands["buttons"] & ATTACK > 0
        before = np.roll(attacking, 1)
        before[starts] = self._attacking[own_rows]
        self._attacking[own_rows] = attacking[ends - 1]
        pressed = attacking & ~before & (commands["flags"] & DISTURBED == 0)
        strayed = pressed.copy()
        if pressed.any():
            at = np.flatnonzero(pressed)
            strayed[at] = ~self._crosshairs.at_anybody(new.take(at), players)
        steps = np.column_stack([pressed, strayed])
        counts = np.cumsum(steps, axis=0)
        earlier = self._counts[own_rows] - (counts[starts] - steps[starts])
        counts += earlier.repeat(sizes, axis=0)
        self._counts[own_rows] = counts[ends - 1]

        sent = np.empty(len(rows), _SENT)
        sent["tick"], sent["received"] = ticks, received
        sent["presses"], sent["strays"] = counts.T
        _bytes_of(sent)[:, -INPUT.itemsize :] = _bytes_of(commands)
        packed, size = _bytes_of(sent).tobytes(), _SENT.itemsize
        pieces = own_rows, ticks[ends - 1], starts * size, ends * size
        for row, last_tick, start, end in np.column_stack(pieces).tolist():
            attacker = self._attackers.get(row) or self._attackers.setdefault(row, _Attacker())
            recent = attacker.recent
            while recent and recent[0][0] < recent[-1][0] - _KEPT_TICKS:
                recent.popleft()
            recent.append((last_tick, packed[start:end]))

    def _with_commands(
        self, hits: Sequence[SeatedHit], players: Mapping[int, Player]
    ) -> list[SeatedHit]:
        done, spans = list(hits), []
        for number, (row, after_tick, hit) in enumerate(hits):
            if len(hit.commands) or not hit.first_command:
                continue
            attacker = self._attackers.get(row)
            victim = self._players.get((players[row].connection[0], hit.victim))
            if not attacker or not (found := _run_with(attacker, hit.first_command, after_tick)):
                done[number] = SeatedHit(row, after_tick, replace(hit, first_command=0))
                continue
            sent, shot = found
            tick, presses, strays, *_ = sent.item(shot)
            if victim and not attacker.bursts.repeats(hit.victim, tick, presses):
                attacker.bursts.carried(hit.victim, tick, presses)
                spans.append(_Span(number, row, victim.row, sent, shot, strays))
            else:
                counted = replace(hit, first_command=0, stray_presses=strays)
                done[number] = SeatedHit(row, after_tick, counted)
        for span, (first, shot, commands) in zip(spans, self._measure(spans), strict=True):
            row, after_tick, hit = done[span.number]
            carrying = replace(
                hit, first_command=first, shot=shot, commands=commands, stray_presses=span.strays
            )
            done[span.number] = SeatedHit(row, after_tick, carrying)
        return done

    def _measure(self, spans: Sequence[_Span]) -> list[tuple[int, int, NDArray[np.void]]]:
        """For each: the first command's number, the shot's place, and the commands. All at once."""
        if not spans:
            return []
        lengths_ms = (np.minimum(span.sent["command"]["msec"], LONGEST_MS) for span in spans)
        times = [np.cumsum(each, dtype=np.int64) for each in lengths_ms]
        picks = [around_shot(ms, span.shot) for ms, span in zip(times, spans, strict=True)]
        sizes = [len(pick) for pick in picks]
        sent = joined([s.sent.take(p) for s, p in zip(spans, picks, strict=True)], _SENT)
        ticks, commands = sent["tick"], sent["command"]
        rows, victims = np.repeat([(s.row, s.victim_row) for s in spans], sizes, axis=0).T

        lengths, flags = zip(*map(_merged, spans, picks), strict=True)

        looks = self._crosshairs.looks(rows, ticks, commands)
        newer, older = (self._poses.bodies(victims, sent["received"] - back) for back in (0, 1))
        line = Sightlines(looks.eyes, *newer.box)
        error, known = line.error(looks.views), looks.known & newer.known & older.known
        aimed = aimed_commands(
            np.concatenate(lengths),
            np.concatenate(flags),
            (commands["yaw"] + 1j * commands["pitch"]) * DEGREES_PER_UNIT,
            error,
            line.within(error) & newer.alive,
            Sightlines(looks.eyes, *older.box).under(looks.views) & older.alive,
        )
        measured, end = [], 0
        for span, pick in zip(spans, picks, strict=True):
            start, end = end, end + len(pick)
            shot = int(np.searchsorted(pick, span.shot))
            own, [blind] = aimed[start:end].copy(), (~known[start:end]).nonzero()
            # Where a sample was lost, nothing is known of the victim: the commands stop there.
            if len(blind):
                own["flags"][blind[blind <= shot]] |= DISTURBED
                own = own[: blind[blind > shot].min(initial=len(own))]
            measured.append((int(commands["number"][start]), shot, own))
        return measured


def _merged(span: _Span, kept: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    sent = span.sent["command"]
    flags = sent["buttons"] & ATTACK | sent["flags"] & DISTURBED
    # The plugin takes a pause for lost commands. None are lost where one command claims that time,
    # so the mark stays only if the game turned the view.
    if (long := sent["msec"] >= _PAUSE_MS).any():
        forced = [abs(np.diff(sent[name])) > 1 for name in ("yaw_offset", "pitch_offset")]
        flags[1:][(long[1:] | long[:-1]) & ~np.any(forced, axis=0)] &= ATTACK
    return merged(sent["msec"], flags, kept)


def _run_with(attacker: _Attacker, number: int, after_tick: int) -> tuple[_Sent, int] | None:
    """The unbroken commands around this one that had come by that tick, and its place in them."""
    sent = np.frombuffer(bytearray().join([packed for _, packed in attacker.recent]), _SENT)
    start, end = sent["tick"].searchsorted((after_tick - _KEPT_TICKS, after_tick), "right")
    numbers = sent["command"]["number"][start:end]
    if not len(found := (numbers == number).nonzero()[0]):
        return None
    # Those of one unbroken run are all as far from their place as the shot's is.
    [run] = (numbers - np.arange(len(numbers)) == number - found[0]).nonzero()
    own = sent[start + run[0] : start + run[-1] + 1]
    if run[0]:  # The hand went on moving while the commands before were lost.
        own["command"]["flags"][0] |= DISTURBED
    return own, int(found[0] - run[0])


def _bytes_of(table: NDArray[np.void]) -> NDArray[np.uint8]:
    """numpy copies a table's rows many times faster as bytes than by their columns."""
    return table.view(np.uint8).reshape(len(table), -1)
