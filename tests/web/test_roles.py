"""Every route that the app really has, tried with every role."""

import json
import re

import pytest
from aiohttp import web

from q2sentry.moderation.accounts import at_least
from q2sentry.moderation.privacy import without_addresses
from q2sentry.web.roles import declared_role
from support.game import SPEEDING, Rig, in_event_loop
from support.site import site_of

ROLE_OF = {"read.token": "viewer", "admin.token": "admin"}
VISITORS = (None, "read.token", "viewer", "moderator", "admin.token", "admin")
# Of players, of banned and allowed networks, and of whoever decided a case.
ADDRESSES = re.compile(r"203\.0\.113|192\.0\.2\.|198\.18\.|2001:db8", re.IGNORECASE)
# The only routes that are not for reading, and that a viewer may use.
CHANGE_NO_DECISION = {"/v1/hits", "/v1/session", "/v1/sign-in-links"}
FOR_ADMINS = re.compile(
    r"users|allowlist|audit|admin|export|import|eras|model|resume|save|kept|backup"
)


async def an_evening(rig):
    """Addresses in every place that can hold one."""
    game, sidecar = rig.plug_in(), rig.sidecar
    game.join(0, "speeder", SPEEDING, "203.0.113.10")
    game.join(1, "housemate", address="203.0.113.10")
    game.join(2, "sixer", SPEEDING, "2001:db8::7")
    game.join(3, "twin", address="203.0.113.30")
    game.join(4, "twin", address="203.0.113.40")
    game.join(5, "regular", address="192.0.2.5")
    game.join(6, "bystander", address="203.0.113.60")
    await rig.run(6)
    await sidecar.allowlist.add("192.0.2.5", "", "Ada from 198.18.0.1")
    await rig.casework.decide(2, "confirmed", "Ada from 198.18.0.1")
    await rig.during(sidecar.bans.ban("case 2", 60, "as 2001:db8::8", "Ada from 198.18.0.1"))
    await rig.import_bans('BAN: IP 198.18.7.0/24 MSG "like 198.18.8.1"\nBAN: + IP 198.18.7.7')
    await sidecar.save()
    return game


def paths_for(route, rig):
    ids = [rig.player(name).id for name in ("speeder", "sixer", "regular")]
    fillings = {"id": ids if "/players/" in route.canonical else ["1", "2"]}
    fillings |= {"decision": ["confirm", "reopen"], "target": ["twin", "regular", "sixer"]}
    paths = [route.canonical]
    for key in re.findall(r"\{(\w+)\}", route.canonical):
        paths = [p.replace(f"{{{key}}}", each) for p in paths for each in fillings.get(key, ["1"])]
    return paths


def tries_of(method, path):
    """The plain one first."""
    if method == "GET":
        words = ("sixer", "twin", "spee", "case 1", "regular") if "{" not in path else ()
        return [("", None), *((f"?q={each}&target={each}", None) for each in words)]
    targets = ("twin", "regular", "case 2", "case 1") if path == "/v1/bans" else ()
    lifting = [{"lift_ban": False}] if path.endswith("dismiss") else []
    return [
        ("", body) for body in (None, *lifting, *({"target": t, "minutes": 1} for t in targets))
    ]


@pytest.mark.parametrize("who", VISITORS)
@in_event_loop
async def test_every_route_with_every_role(tmp_path, who):
    role, tried, saw_addresses = ROLE_OF.get(who, who), 0, False
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        await an_evening(rig)
        # Reading first, and what removes things last.
        order = {"HEAD": 0, "GET": 0, "DELETE": 2}
        for route in sorted(site.client.app.router.routes(), key=lambda r: order.get(r.method, 1)):
            method, pattern = route.method, route.resource.canonical
            least = declared_role(route.handler)
            assert least, f"say who may use {method} {pattern}, as web/roles.py shows"
            assert least != "viewer" or method in ("GET", "HEAD") or pattern in CHANGE_NO_DECISION
            assert least == "admin" or not FOR_ADMINS.search(pattern), pattern
            allowed = at_least(role, least) or pattern == "/healthz"
            if pattern == "/v1/backup":  # It holds admin.token, which outlasts any account.
                allowed = who == "admin.token"
            for path in paths_for(route.resource, rig):
                for query, body in tries_of(method, pattern)[: None if allowed else 1]:
                    status, answer = await site.ask(who, method, path + query, body)
                    about, tried = (method, path + query, body, status), tried + 1
                    assert status < 500 and (status not in (401, 403)) == allowed, about
                    text = json.dumps(answer) + str(site.last.headers)
                    leak = ADDRESSES.search(text)
                    saw_addresses |= bool(leak)
                    assert role == "admin" or not leak, (about, text[leak.start() - 99 :][:200])
                    assert role or "speeder" not in text, about
    assert tried > 70
    assert saw_addresses == (role == "admin")


@in_event_loop
async def test_a_route_without_a_decision_is_closed(tmp_path):
    async def secret(_):
        return web.json_response({})

    later = [web.get("/v1/later", secret)]
    async with Rig(tmp_path) as rig, site_of(rig, add_routes=later) as site:
        statuses = [(await site.ask(who, "GET", "/v1/later"))[0] for who in VISITORS]
        assert statuses == [401, 403, 403, 403, 200, 200]
        assert (await site.ask("viewer", "GET", "/v1/nothing"))[0] == 404


@in_event_loop
async def test_a_moderator_decides_kicks_bans_and_unbans_by_name_case_and_id(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        game = await an_evening(rig)
        answers = [await site.do("moderator", "POST", "/v1/cases/1/confirm")]
        kick = f"/v1/players/{rig.player('bystander').id}/kick"
        answers += [await site.do("moderator", "POST", kick, {"ban_minutes": 5})]
        status, doubt = await site.ask("moderator", "POST", "/v1/bans", {"target": "twin"})
        assert (status, len(doubt["choices"])) == (409, 2)
        for choice in doubt["choices"]:
            answers += [
                await site.do("moderator", "POST", "/v1/bans", {"target": choice["target"]})
            ]
        answers += [await site.do("moderator", "POST", "/v1/bans", {"target": "case 1"})]
        assert set(game.seats) == {1, 5}
        assert {"203.0.113.10", "203.0.113.30", "203.0.113.40", "203.0.113.60"} < set(rig.banned())

        status, doubt = await site.ask("moderator", "DELETE", "/v1/bans/twin")
        first, second = (choice["target"] for choice in doubt["choices"])
        answers += [doubt, await site.do("moderator", "DELETE", f"/v1/bans/{first}")]
        change = {"target": second, "minutes": 1}
        status, question = await site.ask("moderator", "POST", "/v1/bans", change)
        assert (status, "by Moe. This shortens" in question["error"]) == (409, True)
        changed = await site.do("moderator", "POST", "/v1/bans", change | {"confirm": True})
        assert (changed["id"], changed["seconds_left"], changed["added_by"]) == (second, 60, "Moe")
        assert (await site.ask("moderator", "POST", "/v1/bans", {"target": first}))[0] == 404
        dismissed = await site.do("moderator", "POST", "/v1/cases/1/dismiss", {"lift_ban": True})
        assert "203.0.113.10" not in rig.banned()
        assert not ADDRESSES.search(json.dumps([*answers, question, changed, dismissed]))

        await rig.restart()
        assert second in [ban["id"] for ban in rig.sidecar.bans.records()]


@in_event_loop
async def test_a_moderator_cannot_find_an_address_by_asking_about_it(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        await an_evening(rig)

        async def answers(text):
            pages = ("/bans", "/history", "/cases", "/ban")
            paths = ("/v1/bans", "/v1/bans/preview", "/v1/history", "/v1/cases", *pages)
            asked = [("GET", f"{path}?q={text}&target={text}", None) for path in paths]
            asked += [("POST", "/v1/bans", {"target": text}), ("DELETE", f"/v1/bans/{text}", None)]
            return str([await site.ask("moderator", *each) for each in asked]).replace(text, "")

        for in_use, unused in [
            ("203.0.113.10", "203.0.113.99"),
            ("203.0.113.10:27901", "203.0.113.99:27901"),
            ("203.0.113.0/24", "203.0.114.0/24"),
            ("198.18.7", "198.18.9"),
            ("2001:db8::/64", "2001:db9::/64"),
            ("2001:db8", "2001:db9"),
        ]:
            assert await answers(in_use) == await answers(unused)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("203.0.113.7 is banned.", "(address) is banned."),
        ("of 10.0.0.0/8, ip=1.2.3.4:27901", "of (address), ip=(address):27901"),
        ("2001:db8::/64: [::1]:5 fe80::1%eth0", "(address): [(address)]:5 (address)%eth0"),
        ("ip:2001:DB8:0:0:1:2:3:4, ::ffff:1.2.3.4.", "ip:(address), (address)."),
        ("until 2027-01-02 12:30:45, std::vector, 0.2.0", None),
    ],
)
def test_addresses_are_taken_out_of_text(text, shown):
    assert without_addresses(text) == (shown or text)
