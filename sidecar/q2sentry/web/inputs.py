"""Reads a request's body or query into a checked shape."""

from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from q2sentry.base.errors import explain
from q2sentry.moderation.refusals import Invalid


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class PageQuery(BaseModel):
    q: str = Field("", max_length=64)
    offset: int = Field(0, ge=0, le=10**9)


Shape = TypeVar("Shape", bound=BaseModel)


async def body_in(request: web.Request, shape: type[Shape]) -> Shape:
    try:
        return shape.model_validate_json(await request.read() or b"{}")
    except ValidationError as error:
        raise Invalid("; ".join(explain(error))) from None


def query_in(request: web.Request, shape: type[Shape]) -> Shape:
    """An empty parameter is one that was not given, as a form sends it."""
    try:
        return shape.model_validate({key: value for key, value in request.query.items() if value})
    except ValidationError as error:
        raise Invalid("; ".join(explain(error))) from None
