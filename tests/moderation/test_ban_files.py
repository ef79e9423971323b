import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.fuzz_ban_files import BAN_FILES
from q2sentry.base.text import game_text
from q2sentry.moderation.bans import MAX_BANS, BanList
from q2sentry.moderation.refusals import Conflict, Invalid
from q2sentry.service.allowlist import MAX_ALLOWED
from q2sentry.sources.feed import ban_list, wire
from q2sentry.store import ban_files
from support.game import Rig, in_event_loop
from support.needs import ROOT

quick = settings(max_examples=60, derandomize=True, deadline=None)

Q2PRO = """// bans.cfg
set hostname "addban 192.0.2.9"
addban 203.0.113.7 wall hack // not the reason
  ADDBAN "203.0.113.64/26" "a; b" ; addblackhole 2001:db8::/32
addban example.org
"""
Q2ADMIN = r"""; q2admin
BAN: IP 203.0.113.7 MSG "no\sbots\nhere"
BAN: - NAME ALL IP 192.168/16
BAN: NAME "duck" IP 192.0.2.1
BAN: + IP 192.0.2.2
BAN: IP 192.0.2.3 PASSWORD "x"
CHATBAN: "spam"
"""


def read(text):
    bans, skipped = ban_files.read(text.encode())
    return [(str(ban.network), ban.reason) for ban in bans], [line[:6] for line in skipped]


def test_q2pros_lines():
    assert read(Q2PRO) == (
        [("203.0.113.7/32", "wall hack"), ("203.0.113.64/26", "a; b"), ("2001:db8::/32", "")],
        ["line 2", "line 5"],
    )


def test_q2admins_rules_are_never_made_wider_than_they_were():
    assert read(Q2ADMIN.replace("\n", "\r\n")) == (
        [("203.0.113.7/32", "no bots here"), ("192.168.0.0/16", "")],
        ["line 4", "line 6", "line 7"],
    )


@quick
@given(
    st.sampled_from(["json", "q2pro", "q2admin", "q2admin-ipv6"]),
    st.ip_addresses().filter(lambda address: not getattr(address, "ipv4_mapped", None)),
    st.none() | st.integers(1, 60_000_000).map(lambda minutes: 60 * minutes),
    st.text('aé "\\;$/%(', max_size=100).map(str.strip),
)
def test_what_is_exported_is_imported(kind, address, ends_at, reason):
    record = {"address": str(address), "ends_at": ends_at, "reason": reason, "name": reason[:15]}
    text, notes = ban_files.write([record], kind)
    bans, skipped = ban_files.read(text.encode())
    if ends_at and kind != "json":
        assert (bans, skipped) == ([], [])
        assert f"Left out {address}" in notes[0] and notes[0] in text
        return
    [ban] = bans
    assert (ban.network[0], ban.ends_at, skipped) == (address, ends_at, [])
    assert ban.reason == (reason if kind == "json" else game_text(reason))
    assert kind == "json" or max(map(len, text.splitlines())) < 255  # q2admin's longest line.


@quick
@given(st.lists(st.sampled_from([*Q2PRO.split(" "), *Q2ADMIN.split(" "), "{", '"', "\0"])))
def test_any_text_is_read_or_refused_with_a_cause(words):
    try:
        bans, _ = ban_files.read(" ".join(words).encode())
    except Invalid as error:
        assert str(error)
    else:
        assert all(ban.reason.isprintable() for ban in bans)


def test_mutated_files_are_refused_or_survive_an_export(tmp_path):
    outcomes = BAN_FILES.outcomes(500, tmp_path)
    assert min(outcomes["read"], outcomes["refused"]) > 50


@pytest.mark.parametrize("line", ["addban 192.0.2.1\n", "junk\n", "addban ::1;addban ::2\n"])
def test_too_many_lines_are_refused(line):
    with pytest.raises(Invalid, match="at most 20,000 bans and other rules"):
        ban_files.read(line.encode() * (ban_files.MAX_ENTRIES // (1 + line.count(";")) + 1))


def test_json_is_refused_at_its_limit_or_its_first_bad_entry():
    ban = {"address": "192.0.2.1", "ends_at": None}
    with pytest.raises(Invalid, match="at most 20000 items"):
        ban_files.read(json.dumps({"bans": [ban] * (ban_files.MAX_ENTRIES + 1)}).encode())
    with pytest.raises(Invalid, match=r"^bans\[1\]: Input should be an object$"):
        ban_files.read(json.dumps({"bans": [ban, 1, 1]}).encode())


@in_event_loop
async def test_the_longest_list_fits_a_plugin_and_one_more_ban_is_refused(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        lines = [
            f'addban 10.0.{n // 256}.{n % 256} "{n:0100} (until 2099-01-01 00:00 UTC)"'
            for n in range(MAX_BANS + 1)
        ]
        with pytest.raises(Conflict, match="room for"):
            await rig.import_bans("\n".join(lines))
        assert (await rig.import_bans("\n".join(lines[1:])))["added"] == MAX_BANS
        assert (await rig.import_bans(lines[1]))["unchanged"] == 1
        game.tell(wire.BansHeld(bytes(16), bytes(16), 0, True))
        await rig.run(1)
        [total] = {each.total for each in game.heard if isinstance(each, wire.BanListPart)}
        assert total + 30 * MAX_ALLOWED + (30 + 64) * 2000 <= 2 << 20
        assert "cannot save the bans" in str(rig.sidecar.problems())


@pytest.mark.parametrize("ending", ["", " (until 2099-01-01 00:00 UTC)"])
@pytest.mark.parametrize("reason", ["", "aimbot: see case 7", "x (banned permanently)", "y" * 100])
@in_event_loop
async def test_the_reason_starts_the_notice_and_comes_back_from_a_plugins_file(
    tmp_path, reason, ending
):
    async with Rig(tmp_path) as rig:
        await rig.import_bans(f'addban 192.0.2.1 "{reason}{ending}"')
        [notice] = map(rig.sidecar.bans.notice, rig.sidecar.bans.all)
    assert notice[:63].startswith(reason[:63])
    assert ("until 2099-01-01 00:00 UTC" if ending else "permanently") in notice[len(reason) : 160]
    entry = ban_list.Entry(ban_list.Kind.BAN, 128, 1, ban_list.NEVER, notice.encode())
    assert ban_files.read(ban_list.pack([entry]))[0][0].reason == reason


def test_a_plugins_file_of_version_2_keeps_its_reasons():
    bans, _ = ban_files.read((ROOT / "tests" / "data" / "v2" / "plugin.bans").read_bytes())
    assert ("203.0.113.1/32", "a bot") in [(str(ban.network), ban.reason) for ban in bans]
    text = b"You are banned until 2099-01-01 00:00 UTC: aimbot: again (banned permanently)"
    entry = ban_list.Entry(ban_list.Kind.BAN, 128, 1, ban_list.NEVER, text)
    [ban], _ = ban_files.read(ban_list.pack([entry]))
    assert ban.reason == "aimbot: again (banned permanently)"


def test_the_older_q2admin_is_given_no_ipv6_address_to_misread():
    addresses = ["2001:db8::/64", "64:ff9b::1", "192.0.2.1"]
    records = [{"address": each, "ends_at": None, "reason": ""} for each in addresses]

    def obeyed(kind):
        text, notes = ban_files.write(records, kind)
        return [line for line in text.splitlines() if not line.startswith(";")], notes

    lines, [note] = obeyed("q2admin")
    assert lines == ["BAN: IP 192.0.2.1"]
    assert note.startswith("2 IPv6") and "q2admin-ipv6" in note
    assert obeyed("q2admin-ipv6") == ([f"BAN: IP {each}" for each in addresses], [])


def reported(name):
    return (ROOT / "tests" / "data" / "reported" / name).read_text()


def test_the_games_and_r1q2s_files():
    assert read(reported("listip.cfg")) == ([("203.0.113.7/32", ""), ("198.51.100.0/24", "")], [])
    holes = [("203.0.113.20/32", "no thanks"), ("198.51.100.0/24", "flooder")]
    assert read(reported("r1q2-holes.cfg")) == (holes, [])
    lines = [
        "sv addip 192.168.0.0",
        "sv addip 172.16",
        "sv addip 10.0.5.7",
        "addhole 192.0.2.1 spam",
    ]
    assert read("\n".join([*lines, 'sv addip "100.10.20.0/23"', "sv addip 100.10.20.30"])) == (
        [
            ("192.168.0.0/16", ""),
            ("172.16.0.0/16", ""),
            ("10.0.5.7/32", ""),
            ("192.0.2.1/32", "spam"),
            ("100.10.20.0/23", ""),
            ("100.10.20.30/32", ""),
        ],
        [],
    )


def test_a_list_of_the_only_addresses_that_may_play_is_not_taken_for_bans():
    with pytest.raises(Invalid, match="filterban 0"):
        read(reported("listip.cfg").replace("filterban 1", "filterban 0"))


def test_a_file_in_windows_1252_is_refused_with_its_line():
    text = 'addban 192.0.2.1\r\naddban 192.0.2.2 "Betrüger"\r\n'
    with pytest.raises(Invalid, match=r"^line 2 is not UTF-8; save the file as UTF-8$"):
        ban_files.read(text.encode("cp1252"))
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert ban_files.read(text.encode(encoding))[0][1].reason == "Betrüger"


@pytest.mark.parametrize("kind", ["json", "q2pro", "q2admin"])
@pytest.mark.parametrize(
    ("rules", "banned"),
    [
        ("IP 192.0.2.0/29|+ IP 192.0.2.3", "0124567"),
        ("+ IP 192.0.2.3|IP 192.0.2.0/29", "0124567"),
        ("IP 192.0.2.0/29|+ IP 192.0.2.4/30|IP 192.0.2.5", "01235"),
        ("IP 192.0.2.5|IP 192.0.2.0/30|+ NAME ALL IP 192.0.2.4/30 MAX 2|+ IP 192.0.2.0", "123"),
        ('IP 192.0.2.0/30|+ NAME "IP 192.0.2.2" IP 192.0.2.1|+ NAME "x" IP 192.0.2/24', "023"),
    ],
)
def test_exceptions_are_read_and_survive_an_export(rules, banned, kind):
    def covered(text):
        bans = BanList(ban.as_ban(0, 0, "") for ban in ban_files.read(text.encode())[0])
        return bans, "".join(str(n) for n in range(9) if bans.on(f"192.0.2.{n}", 0))

    bans, hosts = covered("\n".join(f"BAN: {rule}" for rule in rules.split("|")))
    records = [
        {
            "address": ban.address,
            "ends_at": None,
            "reason": "",
            "exceptions": list(map(str, ban.exceptions)),
        }
        for ban in bans
    ]
    assert hosts == covered(ban_files.write(records, kind)[0])[1] == banned


@in_event_loop
async def test_an_import_asks_before_it_kicks_and_an_exception_holds_for_its_ban_only(tmp_path):
    async with Rig(tmp_path) as rig:
        game, text = rig.plug_in(), reported("q2admin-exception.txt")
        game.join(0, "exempt", address="127.0.5.7")
        game.join(1, "inside", address="127.0.5.8")
        await rig.run(1)
        [victim] = (await rig.import_bans(text, dry_run=True))["would_kick"]
        with pytest.raises(Conflict, match=r"^This import kicks 'inside' \(127\.0\.5\.8\)\. "):
            await rig.import_bans(text)
        assert (rig.banned(), len(game.seats)) == ({}, 2)
        assert (await rig.import_bans(text, confirm=True))["kicked"] == [victim]
        await rig.restart(crash=True)
        await rig.ban("127.0.5.0/24", reason="still closed")
        game.join(0, "under any name", address="127.0.5.7")
        await rig.play_out(3)
        assert (set(game.seats), rig.sidecar.bans.records("127.0.5.7")) == ({0}, [])
        await rig.ban("127.0.0.0/16")
        assert not game.seats


@in_event_loop
async def test_two_imports_at_once_cannot_pass_the_limit(tmp_path):
    async with Rig(tmp_path) as rig:
        files = [
            "\n".join(f"addban 10.{half}.{n // 256}.{n % 256}" for n in range(6000))
            for half in range(2)
        ]
        done = await asyncio.gather(*map(rig.import_bans, files), return_exceptions=True)
        assert (len(rig.banned()), sum("room for" in str(each) for each in done)) == (6000, 1)


@in_event_loop
async def test_a_list_that_a_plugin_does_not_get_is_a_problem(tmp_path, monkeypatch):
    async def problems(seconds):
        for _ in range(seconds):
            game.tell(wire.BansHeld(bytes(16), bytes(16), 0, False))
            await rig.run(1)
        return str(rig.sidecar.problems())

    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        await rig.ban("192.0.2.1")
        assert "bans" not in await problems(20)
        assert "does not reach the plugin on 'arena'" in await problems(20)
        monkeypatch.setattr(ban_list, "LARGEST", 50)
        assert "too long for the plugins" in await problems(1)
