"""Accounts and the audit log, through the API."""

import pytest

from q2sentry.web.sign_in_log import MOST_IN_AN_HOUR
from support.game import SPEEDING, Rig, in_event_loop
from support.site import site_of


async def sign_in(site, who, alias=""):
    """The ticket, and the headers that send the cookie."""
    _, answer = await site.ask(who, "POST", "/v1/session", headers={"X-Q2sentry-Actor": alias})
    [cookie] = site.last.cookies.values()
    return answer["ticket"], {"Cookie": f"{cookie.key}={cookie.value}"}


async def found(site, query):
    answer = await site.get("admin", f"/v1/audit?{query}")
    return answer["total"], [entry["detail"] for entry in answer["audit"]]


@in_event_loop
async def test_removing_an_account_ends_all_that_it_had_and_signs_nobody_else_out(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        _, others = await sign_in(site, "viewer")
        anna = await site.do("admin", "POST", "/v1/users", {"name": "Anna", "role": "moderator"})
        ticket, cookie = await sign_in(site, anna["token"])

        async def statuses():
            ways = [(anna["token"], ()), (ticket, ()), (None, cookie), (None, others)]
            return [(await site.ask(who, "GET", "/cases", headers=h))[0] for who, h in ways]

        assert await statuses() == [200] * 4
        await site.do("admin", "DELETE", "/v1/users/anna")
        await site.do("admin", "POST", "/v1/users", {"name": "Anna", "role": "admin"})
        assert await statuses() == [401, 401, 401, 200]
        code = anna["link"].partition("#sign-in=")[2]
        assert (await site.ask(code, "POST", "/v1/session"))[0] == 401
        assert (await found(site, "q=anna"))[1] == [
            "Anna, as admin",
            "Anna, moderator",
            "as moderator",
            "Anna, as moderator",
        ]
        assert anna["token"] not in str(await site.get("admin", "/v1/users"))
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
    assert b"Anna" in stored and anna["token"].encode() not in stored


@in_event_loop
async def test_nobody_signs_with_another_name(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        rig.plug_in().join(0, "speeder", SPEEDING)
        await rig.run(5)

        async def signature(who, alias):
            headers = {"X-Q2sentry-Actor": alias}
            await site.ask(who, "POST", "/v1/cases/1/confirm", headers=headers)
            return rig.case(1).decided_by.removesuffix(" from 127.0.0.1")

        assert await signature("moderator", "Ada") == "Moe"
        assert await signature((await sign_in(site, "moderator", "Ada"))[0], "Ada") == "Moe"
        assert await signature("admin.token", "MOE%20(browser)") == "admin"
        assert await signature("admin.token", "Moebius") == "admin, as Moebius"
        assert await signature("admin.token", "automatic kicking") == "admin, as automatic kicking"


@in_event_loop
async def test_a_cookie_alone_never_acts_and_a_link_keeps_its_role(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        _, cookie = await sign_in(site, "admin")
        body = {"name": "Eve", "role": "admin"}
        assert (await site.ask(None, "POST", "/v1/users", body, cookie))[0] == 401
        link = (await site.do("moderator", "POST", "/v1/sign-in-links"))["link"]
        ticket, cookie = await sign_in(site, link.partition("#sign-in=")[2])
        assert (await site.ask(ticket, "POST", "/v1/users", body))[0] == 403
        assert (await site.ask(None, "GET", "/bans", headers=cookie))[0] == 200
        assert (await sign_in(site, "viewer"))[0] is None


@pytest.mark.parametrize(
    ("name", "status"),
    [
        *((name, 200) for name in ("Zoë", "big.boss-2", "Anna K", "x" * 32)),
        *((name, 409) for name in ("moe", " MOE ", "\N{FULLWIDTH LATIN CAPITAL LETTER M}oe")),
        *((name, 400) for name in ("", "Admin", "a ban", "x" * 33, "a\nb", "<b>", "..", "a/b")),
        *((name, 400) for name in ("admin, as Moe", "Moe from home", "Moe\N{ZERO WIDTH SPACE}")),
    ],
)
@in_event_loop
async def test_names_that_would_mislead_in_the_audit_log_are_refused(tmp_path, name, status):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        answer = await site.ask("admin", "POST", "/v1/users", {"name": name, "role": "viewer"})
        assert answer[0] == status


@in_event_loop
async def test_an_account_that_the_disk_refuses_is_not_made(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        await rig.sidecar.database.read(lambda db: db.execute("PRAGMA query_only = ON"))
        body = {"name": "Anna", "role": "viewer"}
        assert (await site.ask("admin", "POST", "/v1/users", body))[0] == 503
        assert (await site.ask("admin", "DELETE", "/v1/users/Moe"))[0] == 503
        assert [each.name for each in site.guard.accounts] == ["Ada", "Moe", "Vera"]


@in_event_loop
async def test_signing_in_again_and_again_does_not_flood_the_audit_log(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        for _ in range(MOST_IN_AN_HOUR + 5):
            await sign_in(site, "viewer")
        await sign_in(site, "moderator")
        rig.clock.seconds += 3600
        await sign_in(site, "viewer")
        total, details = await found(site, "q=signed in")
        assert (total, "left out" in details[2]) == (MOST_IN_AN_HOUR + 2, True)


@in_event_loop
async def test_the_whole_audit_log_can_be_searched_and_paged(tmp_path):
    async with Rig(tmp_path) as rig, site_of(rig) as site:
        entry = rig.sidecar.audit.entry
        entries = [
            entry("Zoë from 198.18.0.1", "banned", "100%_sure", "2001:db8::/64", 7),
            *(entry("Moe", "kicked", f"p{n}", f"203.0.113.{n % 200}", 70) for n in range(1200)),
        ]
        await rig.sidecar.database.write(lambda db: [each.save(db) for each in entries])
        for query in ("ZOË banned", "case 7", "2001:db8::9", "198.18.0.0/16", "%25", "_"):
            assert await found(site, f"q={query}") == (1, ["100%_sure"])
        assert await found(site, "q=203.0.113.1&limit=2&offset=1") == (6, ["p801", "p601"])
        total, details = await found(site, "")
        assert (total, len(details)) == (1204, 1000)
        page = await site.get("admin", "/audit?q=kicked&offset=1150")
        assert "1151 to 1200 of 1200" in page
        assert "Search all 1204 entries" in await site.get("admin", "/admin")
