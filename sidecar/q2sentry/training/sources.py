"""Works out from the command line which recordings `train` and `evaluate` are meant to read."""

import sys
from collections.abc import Sequence
from pathlib import Path

from q2sentry.base.bundled import bundled
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.base.terminal import progress
from q2sentry.base.text import printable
from q2sentry.training.corpus import (
    INDEX_NAME,
    LabelledFile,
    LabelledTrack,
    list_folder,
    list_index,
    read_corpus,
)

_WARNINGS_SHOWN = 20


def index_of(source: Path | None) -> Path | None:
    """The index that `source` is or holds."""
    if source is not None and source.is_dir():
        return source / INDEX_NAME if (source / INDEX_NAME).exists() else None
    return source


def list_sources(
    source: Path | None, human: Sequence[Path], bot: Sequence[Path]
) -> list[LabelledFile]:
    folders = [*((path, "human") for path in human), *((path, "bot") for path in bot)]
    index = index_of(source)
    if source is not None and index is None:
        inside = [(source / name, name) for name in ("human", "bot") if (source / name).is_dir()]
        if not inside:
            raise Q2SentryError(
                f"{source} holds no {INDEX_NAME} and no human or bot folder. "
                "Say what its recordings are with --human or --bot."
            )
        folders += inside
    listed = list_index(index) if index else []
    if index and not listed:
        raise Q2SentryError(f"{index} lists no recordings")
    for path, label in folders:
        if not (found := list_folder(path, label)):
            raise Q2SentryError(f"{path} holds no demo or track file")
        listed += found
    return listed


def list_cases(state: StateDir) -> list[LabelledFile]:
    """The tracks of dismissed and confirmed cases."""
    folders = {"human": state.labelled("human"), "bot": state.labelled("bot")}
    return [
        item
        for label, path in folders.items()
        if path.is_dir()
        for item in list_folder(path, label)
    ]


def list_shared(name: str) -> list[LabelledFile]:
    return list_index(project_index().parent.with_name(name) / INDEX_NAME)


def project_index() -> Path:
    """The corpus behind the shipped models, which lies beside a checkout."""
    checkout = bundled("models").parent
    index = checkout.parent / "shared" / "corpus" / INDEX_NAME
    if not (checkout / "pyproject.toml").is_file() or not index.is_file():
        raise Q2SentryError(
            "no recordings were given, and there is no ../shared/corpus beside a checkout.\n"
            "Give folders of demos or track files with --human DIR and --bot DIR, or an index.csv."
        )
    return index


def read_tracks(listed: Sequence[LabelledFile]) -> list[LabelledTrack]:
    with progress("Reading recordings", len(listed)) as step:
        corpus = read_corpus(listed, step)
    for warning in corpus.warnings[:_WARNINGS_SHOWN]:
        print("warning:", printable(warning), file=sys.stderr)
    if len(corpus.warnings) > _WARNINGS_SHOWN:
        print(f"and {len(corpus.warnings) - _WARNINGS_SHOWN} more warnings", file=sys.stderr)
    if not corpus.entries:
        raise Q2SentryError("none of these files holds a player who can be judged")
    return corpus.entries
