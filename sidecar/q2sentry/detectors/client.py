"""Finds input commands that no real game client sends.

The rules follow from how Yamagi, q2pro, r1q2 and AQtion (whose input code is q2pro's) build a
command. Protocols 35 and 36 only pack the same fields tighter. After packet loss a server repeats
a command that it was sent, or runs an empty one of 0 ms, which is skipped here. A mod or a proxy in
front passes commands on or blanks them, and no rule counts a blank one.

Some fields look telling and are not. Speeds are the player's own settings, any impulse can be
bound, and protocol 35 uses the spare bits of `buttons`.

A bot's author can mend all this in an evening, so it clears nobody.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.detectors.state import Numbers, Objects
from q2sentry.events import ATTACK, DEGREES_PER_UNIT, DISTURBED, TICKS_PER_SECOND, Inputs
from q2sentry.evidence.parts import Evidence, Moments, Part, Sentence

# `msec`: all four clients replace a longer time with 100 ms, as the last thing that they do to it.
# So no frame rate, freeze or pause gets past it, and r1q2's server bans for one such command.
LONGEST_MS = 250

# The other two checks need a connection that has shown neither a key nor a picture.
#
# A client sets this button while any key, mouse button or gamepad button is down, except in a
# menu, the console or chat. Jumping, changing weapon or one step by keyboard shows a key. Sticks
# and a wheel do not, nor do ports for touch screens, so a lack of keys is never enough.
ANY_KEY = 128
# A client copies the light around the player from its renderer, so that changes as they move or
# fire. It stays the same on a map without light or with fullbright, at this level. It also does in
# a minimised window or a pitch-black room, so a lack of change is never enough either.
FULL_LIGHT = 150

# `trigger`: a trigger is a key too, even on a gamepad. A notch of the wheel is up again before the
# command is made, but then it fires for only that command. So a pull counts if it is held.
# `snap`: a stick turns the view at a limited rate, and a hand speeds up over several commands, at
# any frame rate. Only a flick stick or lost packets at a low one could make a rare turn like this.
SNAP_DEGREES, SNAP_RATIO = 30, 10

NEEDED = {"msec": 1, "trigger": 4, "snap": 8}
_WHY = {
    "msec": f"Real clients never claim more than {LONGEST_MS} ms in one command, however slow the "
    "computer or the connection is.",
    "trigger": "Real clients report that a key is down while a mouse button, a key or a gamepad's "
    "trigger is held. This one fired without ever reporting a key.",
    "snap": "This client ran without a key, as only a gamepad does. But its view jumped, and a "
    "stick turns it gradually.",
}

_SEEN = np.dtype(
    [
        # A table that was rebuilt from a recording of the view has no move, light or key, and its
        # times are not the client's. Nothing is claimed until one of those shows.
        ("as_sent", "?"),
        ("as_sent_at", "<i8"),
        ("real", "?"),  # It has shown a picture, or a key other than the trigger.
    ]
)


class _Command(NamedTuple):
    """The columns of `events.INPUT` that are read."""

    number: int
    msec: int
    buttons: int
    yaw: int
    forward: int
    side: int
    lightlevel: int
    flags: int


@dataclass
class _Watch:
    """A connection that has not looked real yet, as of its last command."""

    light: int
    number: int
    yaw: int
    turn: float = 180
    held: int = 0  # Commands in a row that fired, up to 3.
    trigger_is_key: bool = False


@dataclass
class _Signs:
    """The first few of each check, as ticks and what was sent."""

    sent: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    light: int = 0


def _is_as_sent(commands: Inputs) -> NDArray[np.bool]:
    moves = (commands["forward"] != 0) | (commands["side"] != 0)
    return np.asarray(moves | (commands["lightlevel"] > 0) | (commands["buttons"] >= ANY_KEY))


class ClientDetector(Detector):
    name = "client"
    checks = tuple(NEEDED)
    subject = "movement"
    clears = False

    def __init__(self, config: DetectorConfig) -> None:
        self._seen = Numbers(_SEEN)
        self._watches = Objects(_Watch)
        self._signs = Objects(_Signs)

    def observe(self, play: Play) -> list[int]:
        rows, commands, seen = play.command_rows, play.commands, self._seen
        # A real client shows itself within seconds, so few commands need a closer look.
        closer = ~seen["real"][rows] & (commands["msec"] > 0)
        if closer.any():
            speaking = seen["as_sent"].copy()
            speaking[rows[_is_as_sent(commands)]] = True
            closer &= speaking[rows]
        closer |= commands["msec"] > LONGEST_MS
        chosen, ticks = rows[closer].tolist(), play.command_ticks[closer].tolist()
        commands = commands.compress(closer)
        sent = commands[list(_Command._fields)].tolist()
        as_sent = _is_as_sent(commands).tolist()
        for row, tick, command, shows in zip(chosen, ticks, sent, as_sent, strict=True):
            if shows and not seen["as_sent"][row]:
                seen["as_sent"][row], seen["as_sent_at"][row] = True, tick
            self._read(row, tick, _Command(*command))
        return [row for row in dict.fromkeys(chosen) if row in self._signs]

    def claims(self, row: int) -> list[Claim]:
        claims = []
        for check, sent in self._proven(row).items():
            ticks, texts = zip(*sent, strict=True)
            reached = max(ticks[-1], self._seen["as_sent_at"].item(row))
            claims.append(Claim(check, self._reason(row, check), reached, ticks, texts))
        return claims

    def examine(self, row: int) -> Examination:
        if not self._seen["as_sent"][row]:
            return Examination("not_examined", "no input commands of a game client were seen")
        return Examination(
            "undecided", "sent nothing that a real client cannot, but a bot could do that too"
        )

    def evidence(self, row: int) -> Evidence:
        if not (proven := self._proven(row)):
            return Evidence([])
        parts: list[Part] = [Sentence(_WHY[check]) for check in proven]
        if proven.keys() - {"msec"}:
            parts.append(
                Sentence(
                    "Nor did it seem to draw the game: every command until then gave the light "
                    f"around the player as {self._signs[row].light}. In a real client that "
                    f"changes, or is {FULL_LIGHT} on a map without light."
                )
            )
        moments = sorted(each for sent in proven.values() for each in sent)
        parts.append(Moments([(tick / TICKS_PER_SECOND, text) for tick, text in moments]))
        return Evidence(parts)

    def doubt(self, row: int) -> str | None:
        proven = self._proven(row)
        if not proven or "msec" in proven or not self._seen["real"][row]:
            return None
        return "Since then it has reported a key or a change of light, as a real client does."

    def _proven(self, row: int) -> dict[str, list[tuple[int, str]]]:
        if row not in self._signs or not self._seen["as_sent"][row]:
            return {}
        sent = self._signs[row].sent
        return {check: sent[check] for check in NEEDED if len(sent.get(check, ())) == NEEDED[check]}

    def _reason(self, row: int, check: str) -> str:
        signs = self._signs[row]
        if check == "msec":
            return f"{signs.sent[check][0][1]}; real clients stop at {LONGEST_MS}"
        act = "held the trigger" if check == "trigger" else "ran and snapped its view"
        return (
            f"{act} {NEEDED[check]} times with no key down, "
            f"and always sent light level {signs.light}"
        )

    def _read(self, row: int, tick: int, command: _Command) -> None:
        if command.msec > LONGEST_MS:
            self._note(row, "msec", tick, f"sent a command of {command.msec} ms")
        if self._seen["real"][row] or not self._seen["as_sent"][row]:
            return
        key, fires = bool(command.buttons & ANY_KEY), bool(command.buttons & ATTACK)
        if not (last := self._watches.get(row)):
            last = self._watches[row] = _Watch(command.lightlevel, command.number, command.yaw)
        if (
            (key and not fires)
            or command.lightlevel != last.light
            or command.lightlevel == FULL_LIGHT
        ):
            self._seen["real"][row] = True
            del self._watches[row]
            return

        last.trigger_is_key |= key
        last.held = min(last.held + 1, 3) if fires else 0
        if last.held == 2 and not last.trigger_is_key:
            self._note(row, "trigger", tick, "held the trigger with no key down", last.light)

        turn = abs(((command.yaw - last.yaw) * DEGREES_PER_UNIT + 180) % 360 - 180)
        unbroken = command.number == last.number + 1 and not command.flags & DISTURBED
        runs = (command.forward or command.side) and not key
        if runs and unbroken and turn >= max(SNAP_DEGREES, SNAP_RATIO * last.turn):
            text = f"turned {turn:.0f}° in a command of {command.msec} ms, with no key down"
            self._note(row, "snap", tick, text, last.light)
        last.number, last.yaw, last.turn = command.number, command.yaw, turn

    def _note(self, row: int, check: str, tick: int, text: str, light: int | None = None) -> None:
        signs = self._signs.setdefault(row, _Signs())
        if len(sent := signs.sent.setdefault(check, [])) < NEEDED[check]:
            sent.append((tick, text))
        if light is not None:
            signs.light = light
