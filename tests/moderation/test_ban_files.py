import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.fuzz_ban_files import BAN_FILES
from q2sentry.base.text import game_text
from q2sentry.moderation.refusals import Conflict, Invalid
from q2sentry.service.access import MAX_ALLOWED, MAX_BANS
from q2sentry.sources.feed import wire
from q2sentry.store import ban_files
from support.game import Rig, in_event_loop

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
    bans, skipped = ban_files.read(text)
    return [(str(ban.network), ban.reason) for ban in bans], [line[:6] for line in skipped]


def test_q2pros_lines():
    assert read(Q2PRO) == (
        [("203.0.113.7/32", "wall hack"), ("203.0.113.64/26", "a; b"), ("2001:db8::/32", "")],
        ["line 2", "line 5"],
    )


def test_q2admins_rules_are_never_made_wider_than_they_were():
    assert read(Q2ADMIN.replace("\n", "\r\n")) == (
        [("203.0.113.7/32", "no bots here"), ("192.168.0.0/16", "")],
        ["line 4", "line 5", "line 6", "line 7"],
    )


@quick
@given(
    st.sampled_from(["json", "q2pro", "q2admin"]),
    st.ip_addresses().filter(lambda address: not getattr(address, "ipv4_mapped", None)),
    st.none() | st.integers(1, 60_000_000).map(lambda minutes: 60 * minutes),
    st.text('aé "\\;$/%(', max_size=100).map(str.strip),
)
def test_what_is_exported_is_imported(kind, address, ends_at, reason):
    text = ban_files.write([{"address": str(address), "ends_at": ends_at, "reason": reason}], kind)
    [ban], skipped = ban_files.read(text)
    assert (ban.network[0], ban.ends_at, skipped) == (address, ends_at, [])
    assert ban.reason == (reason if kind == "json" else game_text(reason))
    assert kind == "json" or max(map(len, text.splitlines())) < 255  # q2admin's longest line.


@quick
@given(st.lists(st.sampled_from([*Q2PRO.split(" "), *Q2ADMIN.split(" "), "{", '"', "\0"])))
def test_any_text_is_read_or_refused_with_a_cause(words):
    try:
        bans, _ = ban_files.read(" ".join(words))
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
        ban_files.read(line * (ban_files.MAX_ENTRIES // (1 + line.count(";")) + 1))


def test_json_is_refused_at_its_limit_or_its_first_bad_entry():
    ban = {"address": "192.0.2.1", "ends_at": None}
    with pytest.raises(Invalid, match="at most 20000 items"):
        ban_files.read(json.dumps({"bans": [ban] * (ban_files.MAX_ENTRIES + 1)}))
    with pytest.raises(Invalid, match=r"^bans\[1\]: Input should be an object$"):
        ban_files.read(json.dumps({"bans": [ban, 1, 1]}))


@in_event_loop
async def test_the_longest_list_fits_a_plugin_and_one_more_ban_is_refused(tmp_path):
    async with Rig(tmp_path) as rig:
        banning, game = rig.sidecar.banning, rig.plug_in()
        lines = [
            f'addban 10.0.{n // 256}.{n % 256} "{n:0100} (until 2099-01-01 00:00 UTC)"'
            for n in range(MAX_BANS + 1)
        ]
        with pytest.raises(Conflict, match="room for"):
            await banning.take_in("\n".join(lines), "admin")
        assert (await banning.take_in("\n".join(lines[1:]), "admin"))["added"] == MAX_BANS
        assert (await banning.take_in(lines[1], "admin"))["unchanged"] == 1
        game.tell(wire.BansHeld(bytes(16), bytes(16), 0, True))
        await rig.run(1)
        [total] = {each.total for each in game.heard if isinstance(each, wire.BanListPart)}
        assert total + 30 * MAX_ALLOWED + (30 + 64) * 2000 <= 2 << 20
        assert "cannot save the bans" in str(rig.sidecar.problems())
