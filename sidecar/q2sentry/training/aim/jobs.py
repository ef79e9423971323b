"""What `train` and `evaluate` do about aim."""

import json
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from q2sentry.base.csv_files import read_table
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.terminal import print_table
from q2sentry.base.text import printable
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.model_file import encode_aim_model, parse_aim_model
from q2sentry.store.models import load_aim_model, shipped_file, write_file
from q2sentry.training import sources
from q2sentry.training.aim import evaluation, fitting
from q2sentry.training.aim.streams import Stream
from q2sentry.training.corpus import LabelledFile, LabelledTrack


def project_fights() -> list[LabelledTrack]:
    """Those behind the shipped model."""
    return read_fights(sources.project_index().parent.with_name("fights")) or []


def read_fights(
    source: Path | None, human: Sequence[Path] = (), bot: Sequence[Path] = ()
) -> list[LabelledTrack] | None:
    """All the recordings, where the source is an index of fight folders. None for any other."""
    if (index := sources.index_of(source)) is None:
        return None
    try:
        rows = read_table(index, ("fight", "label"))
    except Q2SentryError:
        return None  # Reading it as an index of tracks will say what is wrong.
    for line, row in rows:
        if row["label"] not in ("human", "bot") or not row["fight"] or "\0" in row["fight"]:
            raise Q2SentryError(f"{index}, line {line}: a row needs a fight, and human or bot")
    listed = [
        LabelledFile(index.parent / row["fight"], row["label"], row.get("group", ""), required=True)
        for _, row in rows
    ]
    return sources.read_tracks(listed + sources.list_sources(None, human, bot))


def rebuild(seed: int) -> None:
    train(project_fights(), shipped_file("aim"), seed, adding=False, force=False)


def train(
    entries: Sequence[LabelledTrack], out: Path, seed: int, *, adding: bool, force: bool
) -> None:
    """Writes nothing where the recordings hold no hits by people."""
    streams, shipped = _streams(entries, bots=False), load_aim_model() if adding else None
    if shipped and not force:
        # One cheat among the people would raise every limit until the detector is blind.
        suspects = {each.person for each in streams if evaluation.findings_about(each, shipped)}
        streams = [each for each in streams if each.person not in suspects]
        for name in sorted(suspects):
            print(
                f"warning: {printable(name)} has an aim finding, and was left out of the aim "
                "model. If you trust them, use --force."
            )
    if not streams:
        print("The aim model is unchanged, since there are no people's hits to learn from.")
        return
    model = _fit(fitting.vary(streams, seed), shipped, seed).model
    rows = [
        (name, *(f"{each.limits[name]:g}" for each in (shipped, model) if each))
        for name in model.limits
    ]
    print_table(("Limit of aim evidence", *["shipped"] * adding, "new"), rows)
    write_file(out, encode_aim_model(model), parse_aim_model)
    print(printable(f"Wrote the aim model {model.identity} to {out}."))
    print("A sidecar reads it when it starts, and `scan` takes it with --aim-model.")


def evaluate(
    entries: Sequence[LabelledTrack], out: Path, seed: int, *, adding: bool, as_shipped: bool
) -> None:
    if not (streams := _streams(entries, bots=False)):
        print("Aim was not measured: that needs recordings of people with hits, or fight folders.")
        return
    varied = fitting.vary(streams, seed)
    if as_shipped:
        fitted = fitting.Fitted(model := load_aim_model(), {each.person: model for each in streams})
    else:
        fitted = _fit(varied, load_aim_model() if adding else None, seed)
    bots = _streams(entries, bots=True)
    figures = evaluation.measure(varied, fitted.without, bots, fitted.model, seed)
    evaluation.show(figures)
    with attempting(f"write {out / 'aim.json'}"), replacing(out / "aim.json") as file:
        file.write(f"{json.dumps(figures, indent=1)}\n".encode())
    print("Wrote", printable(str(out / "aim.json")))


def _fit(varied: Sequence[fitting.Varied], base: AimModel | None, seed: int) -> fitting.Fitted:
    with threadpool_limits(1):  # It leaves the other cores to the game, and is repeatable.
        return fitting.adapt(base, varied, seed) if base else fitting.fit(varied, seed)


def _streams(entries: Sequence[LabelledTrack], *, bots: bool) -> list[Stream]:
    streams = [Stream.of(each.group, each.track) for each in entries if each.is_bot == bots]
    return [stream for stream in streams if stream.hits]
