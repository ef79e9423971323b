"""Puts a template into the frame that all pages share."""

import asyncio
from typing import Any, NamedTuple

from aiohttp import web

from q2sentry.web.auth import VISITOR
from q2sentry.web.proxies import own_path
from q2sentry.web.templating import render

ROWS_ON_A_PAGE = 50


class Pager(NamedTuple):
    """The rows that are shown, counted from 1, and links to the pages on either side."""

    first: int
    last: int
    total: int
    newer: str | None
    older: str | None


def pager(request: web.Request, offset: int, total: int) -> Pager:
    def link(to: int) -> str:
        return "?" + request.rel_url.update_query(offset=to).raw_query_string

    end = offset + ROWS_ON_A_PAGE
    newer = link(max(0, min(offset, total) - ROWS_ON_A_PAGE)) if offset else None
    return Pager(offset + 1, min(end, total), total, newer, link(end) if end < total else None)


async def page(request: web.Request, template: str, **values: Any) -> web.Response:
    text = await asyncio.to_thread(render, template, **values, **_frame(request))
    return web.Response(text=text, content_type="text/html")


def error_page(request: web.Request, status: int, message: str) -> web.Response:
    """The sign-in form stands in for the page asked for, so an alert's link survives it."""
    template = "sign_in.html" if status == 401 else "error.html"
    text = render(template, message=message, **_frame(request))
    return web.Response(status=status, text=text, content_type="text/html")


def is_refresh(request: web.Request) -> bool:
    """An open page keeps its evidence, and asks only for what changes."""
    return "X-Q2sentry-Refresh" in request.headers


def _frame(request: web.Request) -> dict[str, Any]:
    # Links are relative, so the pages work under whatever path a proxy gives them.
    path = own_path(request)
    root = "../" * (path.count("/") - 1) or "./"
    return {"root": root, "path": path, "query": request.query, "visitor": request[VISITOR]}
