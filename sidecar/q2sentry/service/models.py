"""Chooses the model, and swaps it in a running sidecar when its file changes."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.detectors.movement import Model
from q2sentry.moderation.refusals import Invalid
from q2sentry.settings import Settings
from q2sentry.store.audit import Audit
from q2sentry.store.models import load_model

log = logging.getLogger(__name__)


def model_source(settings: Settings) -> str | Path | None:
    own = StateDir(settings.state_dir).model_file
    return settings.model or (own if _fingerprint(own) else None)


class ModelKeeper:
    def __init__(self, settings: Settings, audit: Audit) -> None:
        self.problem: str | None = None
        self.on_swap: Callable[[Model], None] = lambda _: None
        self._settings = settings
        self._audit = audit
        self._file = Path(settings.model or StateDir(settings.state_dir).model_file)
        self._seen = _fingerprint(self._file)
        try:
            model = load_model(model_source(settings))
        except Q2SentryError as error:
            if settings.model or not self._seen:
                raise
            self.problem = str(error)
            log.error("using the shipped model, because %s", error)
            model = load_model()
        self.model = model

    async def reload_if_changed(self) -> None:
        if _fingerprint(self._file) != self._seen:
            await self.try_reload("a change to the model file")

    async def try_reload(self, actor: str) -> None:
        try:
            await self.reload(actor)
        except Invalid as error:
            log.error("%s", error)

    async def reload(self, actor: str) -> None:
        self._seen = _fingerprint(self._file)
        try:
            model = await asyncio.to_thread(load_model, model_source(self._settings))
        except Q2SentryError as error:
            self.problem = f"the new model was refused, and the old one stays: {error}"
            await self._audit.note(actor, "model refused", str(error))
            raise Invalid(self.problem) from error
        old, self.model, self.problem = self.model, model, None
        self.on_swap(model)
        await self._audit.note(actor, "swapped the model", f"{old.identity} to {model.identity}")


def _fingerprint(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
