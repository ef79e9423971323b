"""Finds, reads and writes model files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import cast

from q2sentry.base.bundled import bundled
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.state_dir import StateDir
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.model_file import parse_aim_model
from q2sentry.detectors.model_format import MAX_BYTES, Arrays
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.model_file import encode_model, parse_model, parse_with_examples
from q2sentry.detectors.protocol import ModelLoader, Parsed

log = logging.getLogger(__name__)

SHIPPED = ("default", "paper")


def model_loader(state: StateDir | None = None, **given: object) -> ModelLoader:
    """Gives a model that is named here as it is, or else the admin's own, or the shipped one."""

    def load(name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        if name in given:
            return cast(Parsed, given[name])
        if state and (own := own_file(state, name)).exists():
            try:
                return read_file(own, parse)
            except Q2SentryError as error:
                log.error("using the shipped %s model, because: %s", name, error)
        return read_file(shipped_file(name), parse)

    return load


def own_file(state: StateDir, name: str) -> Path:
    return state.model_file if name == "movement" else state.path / f"{name}.npz"


def shipped_file(name: str) -> Path:
    return bundled("models") / f"{'default' if name == 'movement' else name}.npz"


def load_model(source: str | Path | None = None) -> Model:
    """The shipped model "default" (also for None) or "paper", or else the model in that file."""
    return read_model(source)[0]


def read_model(source: str | Path | None) -> tuple[Model, Arrays]:
    """The movement model, and the examples that it was fitted to."""
    if source is None or source in SHIPPED:
        source = shipped_file(str(source or "default"))
    return read_file(Path(source), parse_with_examples)


def load_aim_model(file: Path | None = None) -> AimModel:
    """The shipped one for None."""
    return read_file(file or shipped_file("aim"), parse_aim_model)


def save_model(model: Model, examples: Arrays, path: Path) -> None:
    write_file(path, encode_model(model, examples), parse_model)


def read_file(path: Path, parse: Callable[[bytes], Parsed]) -> Parsed:
    with attempting(f"read the model {path}"):
        if path.exists() and not path.is_file():
            raise Q2SentryError(f"cannot read the model {path}: it is not a file")
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    try:
        return parse(data)
    except Q2SentryError as error:
        raise Q2SentryError(f"cannot use the model {path}: {error}") from error


def write_file(path: Path, data: bytes, parse: Callable[[bytes], object]) -> None:
    """Replaces the file in one step, and only with a model that a sidecar could load."""
    try:
        parse(data)
    except Q2SentryError as error:
        raise Q2SentryError(f"{path} is unchanged. The new model is unusable: {error}") from error
    with attempting(f"write the model {path}"), replacing(path) as file:
        file.write(data)
