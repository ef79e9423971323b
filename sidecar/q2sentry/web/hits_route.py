"""POST /v1/hits."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from q2sentry.base.errors import explain
from q2sentry.ratings import Rater, Rating
from q2sentry.ratings.boundary import LEARNING, Point
from q2sentry.ratings.context import MAX_MAGNITUDE

MAX_BATCH = 1000
MAX_CONTEXT_LENGTH = 200

Refit = Callable[[], Awaitable[None]]
_Number = Annotated[float, Field(allow_inf_nan=False, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


class _PostedHit(BaseModel):
    model_config = ConfigDict(strict=True)

    x: _Number
    y: _Number
    strength: _Number


def _as_batch(hits: Any) -> Any:
    return [hits] if isinstance(hits, dict) else hits


class _Posted(BaseModel):
    model_config = ConfigDict(strict=True)

    context: str = Field(min_length=1, max_length=MAX_CONTEXT_LENGTH)
    hits: Annotated[
        list[_PostedHit], Field(max_length=MAX_BATCH, fail_fast=True), BeforeValidator(_as_batch)
    ]
    nu: float | None = Field(default=None, gt=0, lt=1, allow_inf_nan=False)


def hits_handler(rater: Rater, refit: Refit) -> Callable[[web.Request], Awaitable[web.Response]]:
    """`refit` runs the rater's due fits off the event loop, and returns once they are adopted."""

    async def handle(request: web.Request) -> web.Response:
        try:
            posted = _Posted.model_validate_json(await request.read())
        except web.HTTPRequestEntityTooLarge:
            return _refuse(
                413,
                f"body: larger than {request.client_max_size} bytes. "
                f"Send at most {MAX_BATCH} hits at a time.",
            )
        except web.RequestPayloadError:
            return _refuse(400, "body: cut short, or not in the encoding that it claims")
        except ValidationError as error:
            return _refuse(400, explain(error)[0])
        ratings = await _rate(rater, refit, posted)
        return web.json_response({"ratings": [rating._asdict() for rating in ratings]})

    return handle


async def _rate(rater: Rater, refit: Refit, posted: _Posted) -> list[Rating]:
    """Waits for the fits that this request makes due, so timing never changes an answer."""

    async def catch_up() -> None:
        if rater.is_due(name):
            await refit()

    name = posted.context
    hits: list[Point] = [(hit.x, hit.y, hit.strength) for hit in posted.hits]
    if posted.nu is not None:
        rater.choose_nu(name, posted.nu)
        await catch_up()
    if not hits:
        return []
    wanted = rater.hits_wanted(name)
    ratings = rater.rate(name, hits)
    rater.learn(name, hits)
    await catch_up()
    if wanted is not None:  # The hits after those that it needed get the first boundary's answer.
        ratings = [LEARNING] * len(hits[:wanted]) + rater.rate(name, hits[wanted:])
    return ratings


def _refuse(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
