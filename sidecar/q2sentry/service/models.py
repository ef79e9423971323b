"""Loads each detector's model, and swaps it in a running sidecar when its file changes."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.detectors.protocol import Parsed
from q2sentry.moderation.refusals import Invalid
from q2sentry.settings import Settings
from q2sentry.store.audit import Audit
from q2sentry.store.models import SHIPPED, own_file, read_file, shipped_file

log = logging.getLogger(__name__)

_MAIN = "movement"  # The model that the setting `model` chooses, and that the status names.


@dataclass
class _Watched:
    name: str
    parse: Callable[[bytes], Any]
    file: Path
    required: bool  # Otherwise the shipped model stands in while there is no such file.
    seen: object = None
    model: Any = None
    problem: str | None = None

    def read(self) -> Any:
        self.seen = _fingerprint(self.file)
        file = self.file if self.seen or self.required else shipped_file(self.name)
        return read_file(file, self.parse)


class ModelKeeper:
    def __init__(self, settings: Settings, audit: Audit) -> None:
        self.on_change: Callable[[str, Any], None] = lambda *_: None
        self._settings = settings
        self._audit = audit
        self._watched: dict[str, _Watched] = {}
        self._reloading = asyncio.Lock()

    @property
    def model(self) -> Any:
        return self._watched[_MAIN].model

    @property
    def problem(self) -> str | None:
        return "; ".join(each.problem for each in self._watched.values() if each.problem) or None

    def load(self, name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        """The detectors' `ModelLoader`. It watches the model's file from then on."""
        if name not in self._watched:
            self._watched[name] = self._watch(name, parse)
        return cast(Parsed, self._watched[name].model)

    async def reload_if_changed(self) -> None:
        changed = [each for each in self._watched.values() if _fingerprint(each.file) != each.seen]
        for watched in changed:
            await self._swap(watched, "a change to the model file")

    async def try_reload(self, actor: str) -> None:
        for watched in self._watched.values():
            await self._swap(watched, actor)

    async def reload(self, actor: str) -> None:
        """A model that is refused does not hold back the others."""
        await self.try_reload(actor)
        if self.problem:
            raise Invalid(self.problem)

    def _watch(self, name: str, parse: Callable[[bytes], Any]) -> _Watched:
        if chosen := self._settings.model if name == _MAIN else None:
            file = shipped_file(chosen) if chosen in SHIPPED else Path(chosen)
        else:
            file = own_file(StateDir(self._settings.state_dir), name)
        watched = _Watched(name, parse, file, required=bool(chosen))
        try:
            watched.model = watched.read()
        except Q2SentryError as error:
            if watched.required or not watched.seen:
                raise
            watched.problem = f"using the shipped {name} model, because: {error}"
            log.error("%s", watched.problem)
            watched.model = read_file(shipped_file(name), parse)
        return watched

    async def _swap(self, watched: _Watched, actor: str) -> None:
        async with self._reloading:  # Or a slow read could replace a newer one.
            try:
                model = await asyncio.to_thread(watched.read)
            except Q2SentryError as error:
                watched.problem = f"the new model was refused, and the old one stays: {error}"
                log.error("%s", watched.problem)
                await self._audit.note(actor, "model refused", str(error))
                return
            old, watched.model, watched.problem = watched.model, model, None
            self.on_change(watched.name, model)
            change = f"{watched.name}: {old.identity} to {model.identity}"
            await self._audit.note(actor, "swapped the model", change)


def _fingerprint(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
