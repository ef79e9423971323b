"""Judges recorded hits alone, attacker by attacker, for `q2sentry aim`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.protocol import DetectorConfig
from q2sentry.engine.records import judgement
from q2sentry.events import SAMPLE, ReportedHit, Track
from q2sentry.scan.playthrough import Playthrough, standing_alone
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import MATCH_ENDING
from q2sentry.sources.recordings.hit_reader import hit_lines
from q2sentry.sources.recordings.matches import MAGIC, read_match
from q2sentry.sources.recordings.unpacking import unpack
from q2sentry.store.models import Models

_Connection = tuple[str, str, int]  # The server, the game, and the number.


def judge_attackers(
    paths: Sequence[Path], models: Models
) -> tuple[list[dict[str, Any]], list[str]]:
    """A record for each connection, whose hits may span files, and what could not be read."""
    config = DetectorConfig(models.loader())
    hits: dict[_Connection, list[ReportedHit]] = defaultdict(list)
    names, errors = {}, []
    for file in _files_in(paths):
        try:
            for key, name, reported in _read(file):
                names[key] = name
                hits[key].append(reported)
        except RecordingError as error:
            errors.append(f"{file}: {error}")

    game = Playthrough([AimDetector(config)], len(hits))
    records = []
    for key, own in hits.items():
        [player] = game.play([Track("", 0, np.empty(0, np.int64), np.empty(0, SAMPLE), hits=own)])
        judged = judgement(game.engine, player)
        records.append(
            {
                "server": key[0],
                "name": names[key],
                "hits": len(own),
                "with_commands": sum(bool(len(each.hit.commands)) for each in own),
                "aim": judged["aim"],
                "examined": judged["examined"],
            }
        )
    return records, errors


def _files_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:  # The recorder's file names begin with the time.
        inside = [*path.rglob("*.hits.jsonl.gz"), *path.rglob(f"*{MATCH_ENDING}")]
        yield from sorted(inside) if path.is_dir() else [path]


def _read(file: Path) -> Iterator[tuple[_Connection, str, ReportedHit]]:
    for member in unpack(file):
        if isinstance(member.content, RecordingError):
            raise member.content
        warnings: list[str] = []
        if member.content.head.startswith(MAGIC):
            tracks = read_match(member.content, member.budget, warnings)
            for match, level in groupby(tracks, lambda track: track.match):
                assert match
                for track in standing_alone(list(level)):
                    key = match.server, str(match.game), track.connection
                    yield from ((key, track.name, reported) for reported in track.hits)
        else:
            for record, reported in hit_lines(member.content, member.budget, warnings):
                attacker = reported.hit.attacker
                key = str(record.get("server", "")), str(record.get("load", file)), attacker
                yield key, str(record.get("name", f"connection {attacker}")), reported
        if warnings:
            raise RecordingError(warnings[0])
