"""Finds, reads and writes model files."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, cast

from q2sentry.base.bundled import bundled
from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.state_dir import StateDir, default_state_dir
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.model_file import parse_aim_model
from q2sentry.detectors.model_format import MAX_BYTES, Arrays
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.model_file import encode_model, parse_model, parse_with_examples
from q2sentry.detectors.protocol import ModelLoader, Parsed
from q2sentry.settings import Settings

SHIPPED = ("default", "paper")


class Models(NamedTuple):
    """The models of an offline command, and the file of each that is not a shipped one."""

    movement: Model
    aim: AimModel
    files: dict[str, str]

    def loader(self) -> ModelLoader:
        return model_loader(movement=self.movement, aim=self.aim)

    def describe(self) -> str:
        movement = self.files.get("movement", "the shipped model")
        aim = self.files.get("aim", "the shipped one")
        return f"{movement} ({self.movement.identity}), and aim with {aim} ({self.aim.identity})"


def choose_models(settings: Settings, movement: str | None, aim: str | None) -> Models:
    """Those that are named, or else those that `serve` uses. A damaged one is an error."""
    state = StateDir(settings.state_dir)
    files = {}

    def load(name: str, given: str | None, flag: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        source = given or _own_source(state, name)
        if source in (None, "default"):
            return read_file(shipped_file(name), parse)
        if source in SHIPPED and name == "movement":
            return read_file(shipped_file(source), parse)
        files[name] = str(source)
        try:
            return read_file(Path(str(source)), parse)
        except Q2SentryError as error:
            if given:
                raise
            cure = f"Train again, delete it, or take the shipped model with {flag} default."
            raise Q2SentryError(f"{error}\n{cure}") from error

    return Models(
        load("movement", movement or settings.model, "--model", parse_model),
        load("aim", aim, "--aim-model", parse_aim_model),
        files,
    )


def _own_source(state: StateDir, name: str) -> str | None:
    file = own_file(state, name)
    try:
        file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        # Another user's home holds no model of this user's. Elsewhere, reading names the cause.
        if state.path == default_state_dir():
            return None
    return str(file)


def model_loader(**given: object) -> ModelLoader:
    """Gives a model that is named here as it is, or else the shipped one."""

    def load(name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        if name in given:
            return cast(Parsed, given[name])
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


def previous_file(file: Path) -> Path:
    return file.with_suffix(".previous.npz")


def save_model(model: Model, examples: Arrays, path: Path) -> None:
    write_files({path: checked(encode_model(model, examples), parse_model)})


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


def checked(data: bytes, parse: Callable[[bytes], object]) -> bytes:
    """Passes only a model that a sidecar could load."""
    try:
        parse(data)
    except Q2SentryError as error:
        raise Q2SentryError(f"nothing was written. The new model is unusable: {error}") from error
    return data


def write_files(files: Mapping[Path, bytes], *, keep_previous: bool = False) -> list[Path]:
    """Replaces none until all are whole on the disk. Returns the copies that it kept."""
    copies = {}
    for path in filter(Path.is_file, files if keep_previous else ()):
        with attempting(f"keep a copy of {path}"):
            copies[previous_file(path)] = path.read_bytes()
    with ExitStack() as drafts:  # It unwinds backwards, so the copies are in place first.
        for path, data in {**files, **copies}.items():
            drafts.enter_context(attempting(f"write the model {path}"))
            draft = drafts.enter_context(replacing(path))
            draft.write(data)
            draft.flush()
            os.fsync(draft.fileno())
    return list(copies)
