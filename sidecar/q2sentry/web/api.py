"""The JSON API under /v1, as docs/api.md describes it."""

import asyncio
import gzip
import json
from collections.abc import Awaitable
from dataclasses import asdict
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from q2sentry.base.errors import explain
from q2sentry.base.text import printable
from q2sentry.engine import Player
from q2sentry.moderation.bans import LONGEST_REASON, MOST_MINUTES
from q2sentry.moderation.book import accused
from q2sentry.moderation.case import Case, Status
from q2sentry.moderation.networks import as_network
from q2sentry.moderation.refusals import Conflict, Invalid, NotFound
from q2sentry.moderation.targets import Ambiguous
from q2sentry.service.history import PAGE, Found
from q2sentry.service.sidecar import Sidecar
from q2sentry.settings import MAX_BAN_MINUTES
from q2sentry.sources.recordings.track_writer import TRACK_HEADER, track_rows
from q2sentry.store import ban_files
from q2sentry.web.auth import VISITOR

_RECORDS_AT_ONCE = 250
_AUDIT_ENTRIES = 1000
_DECISIONS: dict[str, Status] = {"confirm": "confirmed", "reopen": "open"}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _KickBody(_Body):
    ban_minutes: float | None = Field(None, ge=0, le=MAX_BAN_MINUTES)
    reason: str = Field("", max_length=LONGEST_REASON)


class _BanBody(_Body):
    target: str = Field(min_length=1, max_length=64)
    minutes: float | None = Field(None, gt=0, le=MOST_MINUTES)
    keep_end: bool = False
    reason: str = Field("", max_length=LONGEST_REASON)
    remove: list[str] = Field([], max_length=1000)
    confirm: bool = False


class _DismissBody(_Body):
    lift_ban: bool | None = None


class _AllowBody(_Body):
    network: str = Field(max_length=64)
    note: str = Field("", max_length=200)
    confirm: bool = False


class _ResumeBody(_Body):
    server: str


class PageQuery(BaseModel):
    q: str = Field("", max_length=64)
    offset: int = Field(0, ge=0, le=10**9)


class CaseQuery(PageQuery):
    status: Status | None = None
    detector: str | None = None
    server: str | None = None
    limit: int | None = Field(None, ge=1)


class _HistoryQuery(PageQuery):
    limit: int = Field(PAGE, ge=1, le=1000)


class _TargetQuery(BaseModel):
    target: str = Field(max_length=64)


class _FileQuery(BaseModel):
    format: ban_files.Format = "json"
    confirm: bool = False
    dry_run: bool = False


Body = TypeVar("Body", bound=_Body)
Query = TypeVar("Query", bound=BaseModel)


def query_in(request: web.Request, shape: type[Query]) -> Query:
    """An empty parameter is one that was not given, as a form sends it."""
    try:
        return shape.model_validate({key: value for key, value in request.query.items() if value})
    except ValidationError as error:
        raise Invalid("; ".join(explain(error))) from None


def cases_for(sidecar: Sidecar, query: CaseQuery, *, admin: bool) -> tuple[list[Case], int]:
    """One page, newest first, and how many match. A reader cannot probe for addresses."""
    found = sidecar.casework.book.search(
        query.q, by_address=admin, status=query.status, detector=query.detector, server=query.server
    )
    return found[query.offset :][: query.limit], len(found)


def bans_near(sidecar: Sidecar, text: str, found: Found) -> list[dict[str, Any]]:
    """Those on what was searched for, and on the addresses that the search found."""
    if not text:
        return []
    if as_network(text):
        return sidecar.bans.records(text)[:PAGE]
    return sidecar.bans.records_on(*{visit.address: None for visit in found.visits})


def player_in(sidecar: Sidecar, request: web.Request) -> Player:
    player_id = request.match_info["id"]
    if player := sidecar.engine.roster.by_id.get(player_id):
        return player
    raise NotFound(f"no player has the id {player_id[:64]!r}; `q2sentry status` lists the ids")


def case_in(sidecar: Sidecar, request: web.Request) -> Case:
    return sidecar.casework.book[int(request.match_info["id"])]


class Api:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    async def status(self, _: web.Request) -> web.Response:
        return web.json_response(self._sidecar.status())

    async def players(self, request: web.Request) -> web.Response:
        admin, wanted = request[VISITOR].admin, request.query.get("server")
        players = [p for p in self._sidecar.engine.roster if wanted in (None, p.server.name)]
        parts = []
        for start in range(0, len(players), _RECORDS_AT_ONCE):
            some = (p for p in players[start : start + _RECORDS_AT_ONCE] if not p.forgotten)
            parts += [json.dumps(self._sidecar.record_of(p, with_address=admin)) for p in some]
            await asyncio.sleep(0)  # Thousands of records must not hold up the feed.
        return web.json_response(text=f'{{"players": [{", ".join(parts)}]}}')

    async def player(self, request: web.Request) -> web.Response:
        player = player_in(self._sidecar, request)
        admin = request[VISITOR].admin
        record = self._sidecar.record_of(player, with_address=admin)
        evidence = await self._sidecar.viewing.player(player, admin=admin)
        return web.json_response(record | {"evidence": evidence})

    async def kick_player(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _KickBody)
        player = player_in(self._sidecar, request)
        casework = self._sidecar.casework
        case, alerts = casework.foremost_case(player), casework.alerts(player)
        reason = next((each.reason for each in alerts if not case or each.topic == case.topic), "")
        return await self._kick(player, actor, body, case, reason)

    async def kick_accused(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _KickBody)
        case = case_in(self._sidecar, request)
        try:
            player = accused(case, self._sidecar.engine.roster.by_id)
        except Conflict as error:
            detail = f"{case.name!r} of case {case.id}: {error}"
            await self._sidecar.audit.note(actor, "kick refused", detail, case_id=case.id)
            raise
        return await self._kick(player, actor, body, case, case.reason)

    async def cases(self, request: web.Request) -> web.Response:
        admin, query = request[VISITOR].admin, query_in(request, CaseQuery)
        cases, total = cases_for(self._sidecar, query, admin=admin)
        answer: dict[str, Any] = {"cases": [case.as_record(with_address=admin) for case in cases]}
        return web.json_response(answer | ({"total": total} if query.model_fields_set else {}))

    async def history(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        query = query_in(request, _HistoryQuery)
        found = await self._sidecar.history.search(query.q, query.limit, query.offset)
        return web.json_response(
            found.as_record() | {"bans": bans_near(self._sidecar, query.q, found)}
        )

    async def case(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        exhibits = await self._sidecar.viewing.case(case, admin=request[VISITOR].admin)
        record = case.as_record(with_address=request[VISITOR].admin)
        return web.json_response(record | {"evidence": {"exhibits": exhibits}})

    async def case_track(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        track = await self._sidecar.viewing.track(case, admin=request[VISITOR].admin)
        body = await asyncio.to_thread(
            lambda: gzip.compress((TRACK_HEADER + track_rows(*track)).encode())
        )
        disposition = {"Content-Disposition": f'attachment; filename="case-{case.id}.csv.gz"'}
        return web.Response(body=body, content_type="application/gzip", headers=disposition)

    async def dismiss(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _DismissBody)
        case_id = int(request.match_info["id"])
        return web.json_response(
            await self._sidecar.bans.dismiss(case_id, actor, lift=body.lift_ban)
        )

    async def decide(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        status = _DECISIONS[request.match_info["decision"]]
        case = await self._sidecar.casework.decide(int(request.match_info["id"]), status, actor)
        return web.json_response(case.as_record(with_address=True))

    async def allowlist(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        entries = self._sidecar.allowlist.entries
        return web.json_response({"allowlist": [asdict(entry) for entry in entries]})

    async def allow(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _AllowBody)
        network = body.network
        if player := self._sidecar.engine.roster.by_id.get(network):
            if not player.address:
                raise Conflict(f"{player} has no address to allow")
            network = player.address
        note = printable(body.note)
        entry = await self._sidecar.allowlist.add(network, note, actor, confirm=body.confirm)
        return web.json_response(asdict(entry))

    async def disallow(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        await self._sidecar.allowlist.remove(request.match_info["network"], actor)
        return web.json_response({})

    async def bans(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        return web.json_response(
            {"bans": self._sidecar.bans.records(query_in(request, PageQuery).q)}
        )

    async def preview_ban(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        return await _or_choices(self._sidecar.bans.preview(query_in(request, _TargetQuery).target))

    async def ban(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _BanBody)
        if body.keep_end and body.minutes:
            raise Invalid("give minutes or keep_end, not both")
        options = body.model_dump(include={"keep_end", "remove", "confirm"})
        reason = printable(body.reason)
        return await _or_choices(
            self._sidecar.bans.ban(body.target, body.minutes, reason, actor, **options)
        )

    async def lift_ban(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        return await _or_choices(self._sidecar.bans.lift(request.match_info["target"][:64], actor))

    async def export_bans(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        kind = query_in(request, _FileQuery).format
        text, _ = await asyncio.to_thread(ban_files.write, self._sidecar.bans.records(), kind)
        return web.Response(text=text)

    async def import_bans(self, request: web.Request) -> web.Response:
        actor, query = request[VISITOR].actor(), query_in(request, _FileQuery)
        ban_files.refuse_if_large(request.content_length or 0)
        content = await request.clone(client_max_size=ban_files.LARGEST + 1).read()
        done = await self._sidecar.bans.import_file(
            content, actor, confirm=query.confirm, dry_run=query.dry_run
        )
        return web.json_response(done)

    async def audit(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        entries = await self._sidecar.audit.latest(_AUDIT_ENTRIES)
        return web.json_response({"audit": [asdict(entry) for entry in entries]})

    async def resume_automatic_kicking(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _ResumeBody)
        await self._sidecar.automatic_kicks.resume(body.server, actor)
        return web.json_response({})

    async def reload_model(self, request: web.Request) -> web.Response:
        await self._sidecar.models.reload(request[VISITOR].actor())
        return web.json_response({"model": self._sidecar.models.model.identity})

    async def _kick(
        self, player: Player, actor: str, body: _KickBody, case: Case | None, why: str
    ) -> web.Response:
        minutes = body.ban_minutes
        if minutes is None:
            minutes = self._sidecar.settings.kick.ban_minutes
        answer: dict[str, Any] = {
            "result": "kicked",
            "id": player.id,
            "name": player.name,
            "server": player.server.name,
            "slot": player.slot,
            "ban_minutes": minutes if player.address else 0,
        }
        reason = printable(body.reason) or why
        await self._sidecar.bans.kick(player, actor, minutes, case.id if case else None, reason)
        return web.json_response(answer)


async def _or_choices(answer: Awaitable[object]) -> web.Response:
    try:
        return web.json_response(await answer)
    except Ambiguous as error:
        choices = [asdict(choice) for choice in error.choices]
        return web.json_response({"error": str(error), "choices": choices}, status=409)


async def _body(request: web.Request, shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(await request.read() or b"{}")
    except ValidationError as error:
        raise Invalid("; ".join(explain(error))) from None
