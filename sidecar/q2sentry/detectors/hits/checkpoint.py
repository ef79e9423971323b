"""Turns a stage's dataclass into JSON-ready data and back."""

from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from q2sentry.errors import Q2SentryError

State = TypeVar("State")


class Checkpoint(Generic[State]):
    def __init__(self, kind: type[State], what: str) -> None:
        # Wrapped in a tuple, because pydantic takes no settings for a bare dataclass.
        self._adapter = TypeAdapter(
            tuple[kind],  # type: ignore[valid-type]
            config=ConfigDict(allow_inf_nan=False, defer_build=True),
        )
        self._what = what

    def dump(self, state: State) -> dict[str, Any]:
        data: dict[str, Any] = self._adapter.dump_python((state,), mode="json")[0]
        return data

    def load(self, data: object) -> State:
        try:
            return self._adapter.validate_python((data,))[0]
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"][1:])) or "all"
            raise Q2SentryError(
                f"stored {self._what} are damaged: {where}: {first['msg']}"
            ) from None
