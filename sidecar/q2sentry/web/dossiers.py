"""All that is known of a visitor, here or long gone, as the API and the pages give it."""

from typing import Any

from q2sentry.moderation.case import Case
from q2sentry.moderation.refusals import NotFound
from q2sentry.service.records import Known
from q2sentry.service.sidecar import Sidecar

Record = dict[str, Any]

_MOST_LINKED = 20


async def dossier(sidecar: Sidecar, who: Known, *, admin: bool) -> Record:
    """The player record, with what only a look at one player needs."""
    if who.player and not who.player.forgotten:
        record = sidecar.record_of(who.player, with_address=admin)
    else:
        record = _past_record(sidecar, who, admin=admin)
    cases = _cases(sidecar, who.id)
    watch = sidecar.watches.covering(who.id, who.name, who.address)
    return record | {
        "first_seen_at": who.first_seen_at,
        "last_seen_at": who.last_seen_at,
        "cases": [case.id for case in cases],
        "matches": await sidecar.records.matches(who.id),
        "notes": await sidecar.accusations.notes([who.id], admin=admin),
        "watched": watch is not None,
        "watch": watch and watch[0].as_record(with_address=admin) | {"same": watch[1]},
        "may_be": [each.as_record() for each in await sidecar.evasion.hints_on(who)],
        "linked": await _linked(sidecar, who),
    }


async def evidence_on(
    sidecar: Sidecar, who: Known, *, admin: bool, walls: bool = True
) -> Record | None:
    """None for somebody of whom an earlier release kept only the visit."""
    if who.player and not who.player.forgotten:
        return await sidecar.viewing.player(who.player, admin=admin)
    if not who.evidence:
        return None
    return (await sidecar.viewing.stored([who.evidence], admin=admin, walls=walls))[0]


async def notes_on(sidecar: Sidecar, case: Case, *, admin: bool) -> list[Record]:
    """With those on its player, and on their other cases."""
    return await sidecar.accusations.notes(case.player_ids, admin=admin)


def _past_record(sidecar: Sidecar, who: Known, *, admin: bool) -> Record:
    cases = _cases(sidecar, who.id)
    foremost = max(cases, key=lambda case: (case.status != "dismissed", case.id), default=None)
    findings = [each for case in cases for each in case.as_record(with_address=False)["findings"]]
    unjudged = {"findings": findings, "examined": {}, "earlier_names": [], "server_bot": False}
    return (who.last_look["player"] if who.last_look else unjudged) | {
        "id": who.id,
        "name": who.name,
        "server": who.server,
        "connected": False,
        "address": who.address or None if admin else None,
        "alerting": False,
        "allowlisted": sidecar.allowlist.covers(who.address),
        "dismissed": {case.status for case in cases if case.origin == "detector"} == {"dismissed"},
        "case": foremost.id if foremost else None,
        "confirmed_case": None,
    }


def _cases(sidecar: Sidecar, player_id: str) -> list[Case]:
    return sorted(sidecar.casework.book.own_cases(player_id).values(), key=lambda case: case.id)


async def _linked(sidecar: Sidecar, who: Known) -> list[Record]:
    linked = []
    for player_id in (await sidecar.evasion.linked(who.id))[:_MOST_LINKED]:
        try:
            other = await sidecar.records.find(player_id)
        except NotFound:
            continue
        cases = [case.id for case in _cases(sidecar, player_id)]
        linked.append(
            {"id": other.id, "name": other.name, "last_seen_at": other.last_seen_at, "cases": cases}
        )
    return linked
