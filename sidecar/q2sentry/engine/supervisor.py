"""Runs one detector: keeps its state, and keeps its failures from spreading."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from q2sentry.detectors.protocol import Claim, Detector, Examination, Play
from q2sentry.detectors.state import Chunk, Upkeep
from q2sentry.events import SAMPLE, Samples, Ticks, no_ticks
from q2sentry.evidence.parts import Evidence, Part, Sentence

log = logging.getLogger(__name__)

Result = TypeVar("Result")

FAILED = Examination("undecided", "the detector failed on some of this play")
_NO_EVIDENCE = Sentence("The detector failed while it gathered its evidence.")
_MISSED = "_missed"  # Saved beside the detector's own states, whose names never start like this.


class Supervisor:
    """Has the detector's methods. With `contain_faults`, none of them raises."""

    def __init__(self, detector: Detector, *, contain_faults: bool) -> None:
        self.detector = detector
        self.name, self.subject = detector.name, detector.subject
        self.missed: set[int] = set()  # The rows on whose play it failed, for their whole visit.
        self._uncleared: set[int] = set()  # Those that may still hold somebody else's state.
        self.failures = 0
        self._first_failure = ""
        self._contain_faults = contain_faults
        self._upkeep = Upkeep(detector)

    @property
    def problem(self) -> str | None:
        if not self.failures:
            return None
        return (
            f"the detector {self.name!r} has failed ({self._first_failure}). It clears nobody "
            "whose play it missed, and the other detectors go on. "
            "Please report the error in the log"
        )

    def open(self, row: int) -> None:
        self.missed.discard(row)
        self._uncleared.discard(row)
        self._clearing(self._upkeep.open, row)

    def resume(self, row: int) -> None:
        self._clearing(self._upkeep.resume, row)

    def observe(self, play: Play) -> list[int] | None:
        """The rows whose claims may have changed, or None if it failed."""
        try:
            return [row for row in self.detector.observe(play) if row in play.seats]
        except Exception as error:
            self._failed("observe", error)
            return None

    def claims(self, row: int) -> dict[str, Claim] | None:
        """By check, or None if it failed."""
        if row in self._uncleared:
            return {}
        try:
            return {claim.check: claim for claim in self.detector.claims(row)}
        except Exception as error:
            self._failed("claims", error)
            self.missed.add(row)
            return None

    def examine(self, row: int) -> Examination:
        return FAILED if row in self.missed else self._trying(FAILED, self.detector.examine, row)

    def evidence(self, row: int) -> Evidence:
        return self._guarded(self._trying(Evidence([_NO_EVIDENCE]), self.detector.evidence, row))

    def later_evidence(self, row: int) -> Evidence | None:
        evidence = self._trying(None, self.detector.later_evidence, row)
        return evidence and self._guarded(evidence)

    def doubt(self, row: int) -> str | None:
        return None if row in self.missed else self._trying(None, self.detector.doubt, row)

    def record(self, row: int) -> dict[str, Any]:
        return self._trying(self.detector.blank_record, self.detector.record, row)

    def verdicts(self, rows: Sequence[int]) -> Sequence[str] | None:
        return self._trying(None, self.detector.verdicts, rows)

    def swap_model(self, model: object) -> None:
        self._trying(None, self.detector.swap_model, model)

    def save(self, row: int) -> Any:
        if row in self._uncleared:
            return {_MISSED: True}
        saved = self._trying({_MISSED: True}, self._upkeep.save, row)
        return (saved or {}) | {_MISSED: True} if row in self.missed else saved

    def save_history(self, row: int, since: int) -> Chunk | None:
        if row in self._uncleared:
            return None
        return self._trying(None, self._upkeep.save_history, row, since)

    def restore(self, row: int, saved: Any, history: Iterable[bytes]) -> str | None:
        """Returns what was wrong with the saved state, if anything. The row then starts afresh."""
        try:
            self._upkeep.restore(row, saved, list(history))
        except Exception as error:
            self.open(row)
            return str(error)
        if isinstance(saved, dict) and saved.get(_MISSED):
            self.missed.add(row)
        return None

    def save_server(self, server: str) -> Any:
        return self._trying(None, self._upkeep.save_server, server)

    def restore_server(self, server: str, saved: Any) -> str | None:
        """The same as `restore`."""
        try:
            self._upkeep.restore_server(server, saved)
        except Exception as error:
            self.forget_server(server)
            return str(error)
        return None

    def forget_server(self, server: str) -> None:
        self._upkeep.forget_server(server)

    def _clearing(self, method: Callable[[int], None], row: int) -> None:
        try:
            method(row)
        except Exception as error:
            self._failed(method.__name__, error)
            self.missed.add(row)
            self._uncleared.add(row)

    def _trying(self, otherwise: Result, method: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return method(*arguments)
        except Exception as error:
            self._failed(method.__name__, error)
            return otherwise

    def _guarded(self, evidence: Evidence) -> Evidence:
        """Slow parts and the track are made only when they are read, and can fail then."""

        def parts() -> Iterator[Part]:
            try:
                yield from evidence.parts
            except Exception as error:
                self._failed("evidence", error)
                yield _NO_EVIDENCE

        def track() -> tuple[Ticks, Samples]:
            assert evidence.track
            try:
                return evidence.track()
            except Exception as error:
                self._failed("evidence", error)
                return no_ticks(), np.empty(0, SAMPLE)

        ready = isinstance(evidence.parts, Sequence)
        return Evidence(evidence.parts if ready else parts(), track if evidence.track else None)

    def _failed(self, where: str, error: Exception) -> None:
        if not self._contain_faults:
            raise error
        self.failures += 1
        # Only the type: the message may hold a player's name or address.
        self._first_failure = self._first_failure or f"{type(error).__name__} in {where}"
        if self.failures.bit_count() == 1:  # Ever more rarely, to spare the disk.
            log.error("failure %d of the detector %r", self.failures, self.name, exc_info=error)
