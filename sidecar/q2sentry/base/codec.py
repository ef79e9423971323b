"""The one codec for saved state: dataclasses as JSON data, and arrays in a checked frame."""

import struct
import zlib
from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from q2sentry.base.errors import Q2SentryError, explain

State = TypeVar("State")

_HEADER = struct.Struct("<4sHI")  # Magic, version, and the CRC of the rest.


class Codec(Generic[State]):
    def __init__(self, kind: type[State], what: str) -> None:
        # Wrapped in a tuple, because pydantic takes no settings for a bare dataclass.
        self._adapter = TypeAdapter(
            tuple[kind],  # type: ignore[valid-type]
            config=ConfigDict(allow_inf_nan=False, ser_json_inf_nan="constants", defer_build=True),
        )
        self._what = what

    def dump(self, state: State) -> Any:
        return self._adapter.dump_python((state,), mode="json")[0]

    def dump_json(self, state: State) -> bytes:
        """Several times as quick as giving `dump` to the json module."""
        return self._adapter.dump_json((state,))[1:-1]

    def load(self, data: object) -> State:
        try:
            return self._adapter.validate_python((data,))[0]
        except ValidationError as error:
            cause = explain(error)[0].removeprefix("[0]").lstrip(".: ")
            raise Q2SentryError(f"{self._what} is damaged: {cause}") from None


class Framing:
    def __init__(self, magic: bytes, version: int, what: str) -> None:
        self._magic, self._version, self._what = magic, version, what

    def seal(self, body: bytes) -> bytes:
        return _HEADER.pack(self._magic, self._version, zlib.crc32(body)) + body

    def open(self, blob: bytes) -> memoryview:
        self.require(len(blob) >= _HEADER.size and blob[:4] == self._magic, "it has no header")
        _, version, checksum = _HEADER.unpack_from(blob)
        if version != self._version:
            raise Q2SentryError(
                f"{self._what} has version {version}; this q2sentry reads {self._version}"
            )
        body = memoryview(blob)[_HEADER.size :]
        self.require(zlib.crc32(body) == checksum, "its checksum is wrong")
        return body

    def require(self, condition: object, complaint: str) -> None:
        if not condition:
            raise Q2SentryError(f"{self._what} is damaged: {complaint}")
