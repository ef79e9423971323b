"""The form of every model file: an `.npz` of plain arrays, with JSON metadata among them."""

import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from q2sentry.base.errors import Q2SentryError, explain

MAX_BYTES = 64 << 20
_LARGEST_VALUE = 1e12
# What zipfile, zlib, json and numpy raise between them on damaged input.
_DAMAGE = (
    *(ValueError, LookupError, TypeError, EOFError, OverflowError, RuntimeError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)

Arrays = dict[str, NDArray[Any]]
# Each array's type and axes. An axis is a length, or a name: those of one name are equally long.
Layout = Mapping[str, tuple[str, tuple[str | int, ...]]]
Number = Annotated[float, Field(gt=-_LARGEST_VALUE, lt=_LARGEST_VALUE)]


class Metadata(BaseModel):
    """Each kind of model adds its own settings."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$")]
    about: dict[str, Any] = {}


Settings = TypeVar("Settings", bound=Metadata)


@dataclass(frozen=True)
class ModelFormat(Generic[Settings]):
    version: int
    metadata: type[Settings]
    layout: Layout
    longest: Mapping[str, int] = field(default_factory=dict)  # By axis. Bounds a verdict's cost.
    optional: Layout = field(default_factory=dict)  # A file has all of these, or none.

    def encode(self, metadata: Settings, arrays: Arrays) -> bytes:
        described = metadata.model_dump(exclude_none=True) | {"format": self.version}
        text = json.dumps(described, sort_keys=True)
        members = {"metadata": np.frombuffer(text.encode(), np.uint8), **arrays}
        buffer = io.BytesIO()
        # Not numpy's savez: without time stamps, the same model is the same file.
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in members.items():
                member = io.BytesIO()
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)
                info = zipfile.ZipInfo(f"{name}.npy")
                archive.writestr(info, member.getvalue(), zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def parse(self, data: bytes) -> tuple[Settings, Arrays]:
        require(len(data) <= MAX_BYTES, f"larger than {MAX_BYTES >> 20} MB")
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                require(unpacked <= MAX_BYTES, f"unpacks to more than {MAX_BYTES >> 20} MB")
                metadata = self._metadata(_read(archive, "metadata", "|u1").tobytes())
                extra = any(f"{name}.npy" in archive.namelist() for name in self.optional)
                layout = {**self.layout, **(self.optional if extra else {})}
                arrays = {name: _read(archive, name, kind) for name, (kind, _) in layout.items()}
        except ValidationError as error:
            raise _damaged(explain(error)[0]) from error
        except _DAMAGE as error:
            raise _damaged(str(error)) from error
        self._check(arrays, layout)
        return metadata, arrays

    def _metadata(self, text: bytes) -> Settings:
        described = json.loads(text)
        version = described.get("format") if isinstance(described, dict) else None
        if type(version) is int and version > self.version:
            raise Q2SentryError(
                f"it has format {version}, newer than the format {self.version} that this "
                "q2sentry reads. Upgrade q2sentry, or train the model again."
            )
        require(version == self.version, "its format is unknown")
        return self.metadata.model_validate_json(text)

    def _check(self, arrays: Arrays, layout: Layout) -> None:
        lengths: dict[str, int] = {}
        for name, (_, axes) in layout.items():
            array = arrays[name]
            wanted = [
                lengths.setdefault(axis, length) if isinstance(axis, str) else axis
                for axis, length in zip(axes, array.shape, strict=False)
            ]
            fits = array.ndim == len(axes) and array.size and array.shape == tuple(wanted)
            require(fits, f"{name} has the wrong shape")
            if array.dtype.kind == "f":
                require((np.abs(array) < _LARGEST_VALUE).all(), f"{name} holds absurd numbers")
        for axis, longest in self.longest.items():
            require(lengths.get(axis, 0) <= longest, f"it has more than {longest} {axis}")


def require(condition: object, complaint: str) -> None:
    """Also for the checks that are particular to one kind of model."""
    if not condition:
        raise _damaged(complaint)


def _damaged(cause: str) -> Q2SentryError:
    return Q2SentryError(
        f"it is damaged or is no q2sentry model ({cause[:200]}). Restore it, or train a new one."
    )


def _read(archive: zipfile.ZipFile, name: str, kind: str) -> NDArray[Any]:
    """Not numpy's load, which allocates by what a header claims and not by what is there."""
    require(f"{name}.npy" in archive.namelist(), f"it has no {name}")
    member = archive.getinfo(f"{name}.npy")
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "odd compression")
    with archive.open(member) as stream:
        require(npy.read_magic(stream) == (1, 0), f"{name} has an unknown header")
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
        require(dtype.str == kind and not fortran_order, f"{name} has the wrong type")
        return np.frombuffer(stream.read(member.file_size), dtype).reshape(shape)
