"""Says what the models that `serve` uses make of labelled recordings, just as they are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from q2sentry.base.terminal import progress
from q2sentry.evidence.summary import in_words
from q2sentry.scan.judging import Games, Record, Scanner
from q2sentry.training import Figures
from q2sentry.training.data.corpus import LabelledTrack, some_of
from q2sentry.training.evaluate.comparison import results_of


def measure(entries: Sequence[LabelledTrack], scanner: Scanner) -> Figures:
    """People meet every detector, as in `scan`. Bots, for speed, meet only movement's."""
    with progress("Streaming past the running model", 1):
        results = results_of(scanner.models.movement, [e for e in entries if not e.stuck])
    records = _scan([entry for entry in entries if not entry.is_bot], scanner)
    findings = [
        {"recording": entry.title, "group": entry.group, "detector": name}
        for entry, record in records.items()
        for name in dict.fromkeys(each["detector"] for each in record["findings"])
    ]
    flagged = {each["group"] for each in findings}
    pairs = zip(results.entries, results.showings, strict=True)
    counted = flagged | {entry.group for entry, each in pairs if not entry.is_bot and each.scored}
    everybody = {entry.group for entry in records}
    examined: dict[str, set[str]] = defaultdict(set)
    for entry, record in records.items():
        for name, each in record["examined"].items():
            examined[name].update([entry.group] if each["state"] != "not_examined" else [])
    return {
        "model": scanner.models.movement.identity,
        "aim_model": scanner.models.aim.identity,
        "people": len(counted),
        "never_scored": len(everybody - counted),
        "people_flagged": len(flagged),
        "flagged_recordings": list(dict.fromkeys(each["recording"] for each in findings)),
        "findings": findings,
        "people_not_examined": {name: len(everybody - some) for name, some in examined.items()},
        "bot_tracks": sum(entry.is_bot for entry in results.entries),
        "bot_tracks_flagged": len(results.flagged(bots=True)),
    }


def conclusions(running: Figures) -> Iterator[str]:
    people, bots = running["people"], running["bot_tracks"]
    flags = [f"{running['people_flagged']} of {people} people"] * bool(people)
    flags += [f"{running['bot_tracks_flagged']} of {bots} bot tracks"] * bool(bots)
    if flags:
        yield (
            f"The running model flags {' and '.join(flags)}. It is {running['model']}. "
            f"The aim model is {running['aim_model']}."
        )
    found: dict[str, list[str]] = defaultdict(list)
    for each in running["findings"]:
        found[each["detector"]].append(each["recording"])
    for detector, recordings in found.items():
        yield f"Findings on {in_words([detector])}: {some_of(recordings)}."
    if found:
        yield (
            "Watch those with `q2sentry scan --report`. If they are honest, keep automatic "
            "kicking off until `q2sentry train` or `q2sentry allow` has cleared them."
        )
    if unscored := running["never_scored"]:
        yield f"People who moved too little to be scored, and count nowhere: {unscored}."
    gaps = running["people_not_examined"].items()
    if counts := [f"{in_words([name])} {count}" for name, count in gaps if count]:
        yield f"People whom a detector could not examine: {', '.join(counts)}."


def _scan(people: Sequence[LabelledTrack], scanner: Scanner) -> dict[LabelledTrack, Record]:
    """A demo is played once and whole, since sight and hits depend on the others in it."""
    origins = {id(entry.origin[0]): entry.origin for entry in people if entry.origin}
    games, by_track = Games(scanner.models), {}
    with progress("Scanning the people", len(origins)) as step:
        for recording, file in origins.values():
            judged = scanner.judge(recording, file, games)
            by_track.update(dict(zip(map(id, recording.tracks), judged.records, strict=True)))
            step()
    return {entry: entry.scanned or by_track[id(entry.track)] for entry in people}
