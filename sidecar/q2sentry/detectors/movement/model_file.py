"""Reads and writes models: one `.npz` of plain arrays, with JSON metadata among them."""

import io
import json
import math
import re
import tokenize
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from q2sentry.bundled import bundled
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.model import Model, Rules
from q2sentry.errors import Q2SentryError
from q2sentry.files import replacing

FORMAT_VERSION = 1
SHIPPED = ("default", "paper")
MAX_BYTES = 64 << 20

# Each array's type and axes. Axes of the same name must be equally long.
_ARRAYS: dict[str, tuple[str, tuple[str | int, ...]]] = {
    "mean": ("<f8", ("features",)),
    "direction": ("<f8", ("features",)),
    "points": ("<i2", ("points", "projected")),
    "geodesics": ("<f4", ("points", "landmarks")),
    "mean_squares": ("<f8", ("landmarks",)),
    "axes": ("<f8", ("landmarks", "dimensions")),
    "centres": ("<f8", ("centres", "dimensions")),
    "weights": ("<f8", ("centres",)),
    "bands": ("<f4", (2, 2, "counts")),
}
# The windows that the model was fitted to, so that more can be added without the recordings.
_EXAMPLES: dict[str, tuple[str, tuple[str | int, ...]]] = {
    "example_counts": ("<u2", ("features", "examples")),
    "example_is_bot": ("|b1", ("examples",)),
    "example_is_varied": ("|b1", ("examples",)),
    "example_group": ("<i4", ("examples",)),
}
Arrays = dict[str, NDArray[Any]]
# These bound what one verdict can cost.
_LONGEST = {"points": 20_000, "centres": 5_000, "landmarks": 2_000}
_LARGEST_VALUE = 1e12
_SETTINGS = {
    "name": str,
    "roots": bool,
    "scale": float,
    "neighbours": int,
    "humans": int,
    "gamma": float,
    "bias": float,
    "about": dict,
}
# What zipfile, zlib, json and numpy raise between them on damaged input.
_DAMAGE = (
    *(ValueError, LookupError, TypeError, EOFError, OverflowError, RuntimeError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def load_model(source: str | Path | None = None) -> Model:
    """The shipped model "default" (also for None) or "paper", or else the model in that file."""
    return read_model(source)[0]


def read_model(source: str | Path | None) -> tuple[Model, Arrays]:
    """The model, and the examples that it was fitted to."""
    if source is None or source in SHIPPED:
        source = bundled("models") / f"{source or 'default'}.npz"
    path = Path(source)
    try:
        if path.exists() and not path.is_file():
            raise Q2SentryError(f"cannot read the model {path}: it is not a file")
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Q2SentryError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        return _decode(data, path)
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise Q2SentryError(
            f"{path} is damaged or is no q2sentry model ({cause[:200]}). "
            "Restore it, or make a new one with `q2sentry train`."
        ) from error


def save_model(model: Model, examples: Arrays, path: Path) -> None:
    """Replaces the file in one step, so a sidecar that watches it never reads half a model."""
    data = _encode(model, examples)
    try:
        _decode(data, path)
    except _DAMAGE as error:
        raise Q2SentryError(f"the new model is unusable ({error}); {path} is unchanged") from error
    try:
        with replacing(path) as file:
            file.write(data)
    except OSError as error:
        raise Q2SentryError(f"cannot write the model {path}: {error.strerror}") from error


def _encode(model: Model, examples: Arrays) -> bytes:
    metadata = {name: getattr(model, name) for name in _SETTINGS}
    metadata |= {"format": FORMAT_VERSION, "histograms": model.histograms}
    metadata["rules"] = asdict(model.rules)
    text = np.frombuffer(json.dumps(metadata, sort_keys=True).encode(), np.uint8)
    buffer = io.BytesIO()
    # Not numpy's savez: without time stamps, the same model is the same file.
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in {"metadata": text, **model.arrays, **examples}.items():
            member = io.BytesIO()
            np.save(member, np.ascontiguousarray(array), allow_pickle=False)
            archive.writestr(
                zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), zipfile.ZIP_DEFLATED
            )
    return buffer.getvalue()


def _decode(data: bytes, path: Path) -> tuple[Model, Arrays]:
    _require(len(data) <= MAX_BYTES, f"larger than {MAX_BYTES >> 20} MB")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        _require(unpacked <= MAX_BYTES, f"unpacks to more than {MAX_BYTES >> 20} MB")
        metadata = json.loads(_read_array(archive, "metadata", "|u1").tobytes())
        version = _typed(metadata, "format", int)
        if version > FORMAT_VERSION:
            raise Q2SentryError(
                f"{path} is a model of format {version}, newer than the format {FORMAT_VERSION} "
                "that this q2sentry reads. Upgrade q2sentry, or train the model again."
            )
        _require(version == FORMAT_VERSION, f"unknown format {version}")
        arrays = {name: _read_array(archive, name, kind) for name, (kind, _) in _ARRAYS.items()}
        examples = {name: _read_array(archive, name, kind) for name, (kind, _) in _EXAMPLES.items()}
    model = Model(
        histograms=tuple(_typed(metadata, "histograms", list)),
        rules=Rules(**{f.name: _typed(metadata["rules"], f.name, f.type) for f in fields(Rules)}),
        arrays=arrays,
        **{name: _typed(metadata, name, kind) for name, kind in _SETTINGS.items()},
    )
    _check(model, examples)
    return model, examples


def _read_array(archive: zipfile.ZipFile, name: str, kind: str) -> NDArray[Any]:
    """Allocates by what the archive really holds, never by what a header claims."""
    _require(f"{name}.npy" in archive.namelist(), f"it has no {name}")
    member = archive.getinfo(f"{name}.npy")
    _require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "odd compression")
    with archive.open(member) as stream:
        _require(npy.read_magic(stream) == (1, 0), f"{name} has an unknown header")
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
        _require(dtype.str == kind and not fortran_order, f"{name} has the wrong type")
        return np.frombuffer(stream.read(member.file_size), dtype).reshape(shape)


def _typed(metadata: dict[str, Any], name: str, kind: Any) -> Any:
    value = metadata[name]
    if kind is float and type(value) is int:
        value = float(value)
    _require(type(value) is kind, f"{name} is no {kind.__name__}")
    _require(kind not in (int, float) or math.fabs(value) < _LARGEST_VALUE, f"{name} is absurd")
    return value


def _check(model: Model, examples: Arrays) -> None:
    _require(re.fullmatch(r"[\w.-]{1,40}", model.name, re.ASCII), "its name is not a plain word")
    _require(0 < len(model.histograms) == len(set(model.histograms)), "wrong list of histograms")
    spans = [features.SPANS[name] for name in model.histograms]
    lengths: dict[str | int, int] = {
        2: 2,
        "counts": features.WIDTH,
        "features": sum(span.stop - span.start for span in spans),
    }
    lengths["projected"] = lengths["features"] + 1
    for name, array in (model.arrays | examples).items():
        _, axes = (_ARRAYS | _EXAMPLES)[name]
        _require(array.ndim == len(axes) and array.size, f"{name} has the wrong shape")
        for axis, length in zip(axes, array.shape, strict=True):
            _require(lengths.setdefault(axis, length) == length, f"{name} has the wrong shape")
        if array.dtype.kind == "f":
            _require((np.abs(array) < _LARGEST_VALUE).all(), f"{name} holds absurd numbers")
    for axis, longest in _LONGEST.items():
        _require(lengths[axis] <= longest, f"it has more than {longest} {axis}")
    _require((model.arrays["bands"] >= 0).all(), "bands holds negative shares")
    rules = model.rules
    _require(2 <= lengths["dimensions"] <= lengths["landmarks"], "wrong number of dimensions")
    _require(0 < model.humans < lengths["points"], "it needs both people and bots")
    _require(0 < model.neighbours <= min(lengths["points"], 100), "wrong number of neighbours")
    _require(model.gamma > 0 and model.scale > 0, "gamma or scale is not positive")
    _require(rules.human_at <= rules.release_at <= rules.flag_at, "its thresholds are out of order")
    _require(0 < rules.confirmations <= 100, "wrong number of confirmations")
    _require(rules.least_s > 0 and rules.half_trust_s >= 0, "its times are negative")


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
