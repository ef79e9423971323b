"""Whom an admin's words name, and when the admin is asked."""

import pytest

from q2sentry.moderation.networks import as_network
from q2sentry.moderation.refusals import NotFound
from q2sentry.moderation.targets import Ambiguous, find_player
from support.game import SPEEDING, Rig, in_event_loop

REAL, CHEAT = "203.0.113.1", "203.0.113.2"


async def choices(rig, text):
    """The address that each choice would ban."""
    with pytest.raises(Ambiguous) as refusal:
        await rig.ban(text)
    assert not rig.banned()
    targets = [choice.target for choice in refusal.value.choices]
    assert all(target in str(refusal.value) for target in targets)
    return sorted([(await rig.sidecar.bans.preview(target))["address"] for target in targets])


@pytest.mark.parametrize(
    ("copy", "then", "address_days"),
    [
        *((b"Alice", then, 30) for then in ("stays", "leaves", "renames", "is long gone")),
        *((copy, "leaves", 30) for copy in (b"alice", b"Alice ", b"Alice.", b"\xc1lice")),
        (b"Alice", "renames 200 times", 30),
        (b"Alice", "leaves", 0),
        (b"Alice", "renames", 0),
    ],
)
@in_event_loop
async def test_a_copied_name_is_a_choice(tmp_path, copy, then, address_days):
    async with Rig(tmp_path, retention={"address_days": address_days}) as rig:
        game = rig.plug_in()
        game.join(0, "Alice", address=REAL)
        game.join(1, copy, address=CHEAT)
        await rig.run(10)
        if then in ("leaves", "is long gone"):
            game.leave(1)
        for number in range({"renames": 1, "renames 200 times": 200}.get(then, 0)):
            game.seats[1].name = b"other%d" % number
            await rig.run(2)
        await rig.run(1)
        if then == "is long gone":
            rig.clock.seconds += 700
            await rig.restart()
            await rig.run(3)
        assert await choices(rig, "Alice") == [REAL, CHEAT]


@in_event_loop
async def test_a_name_copied_in_the_same_house_is_a_choice(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, "Alice", address=REAL)
        await rig.run(1)
        game.leave(1)
        await rig.run(1)
        assert await choices(rig, "Alice") == [REAL, REAL]


@in_event_loop
async def test_a_regular_of_many_evenings_does_not_hide_a_namesake(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for address in [CHEAT, *[REAL] * 110]:
            game.join(0, "Alice", address=address)
            await rig.run(1)
            game.leave(0)
            await rig.run(1)
            rig.engine.roster.forget(rig.player("Alice"))
        assert await choices(rig, "Alice") == [REAL, CHEAT]


@in_event_loop
async def test_part_of_a_name_or_id_is_only_offered(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "[AQ]Tomasz", address=REAL)
        await rig.run(1)
        for text in ("[AQ]Tom", "Tom", ".AQ.Tomasz", rig.player("[AQ]Tomasz").id[:9]):
            assert await choices(rig, text) == [REAL]
        with pytest.raises(NotFound):
            await rig.ban("Tim")


@in_event_loop
async def test_digits_and_addresses_can_be_names(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot, name in enumerate(["one", "two", "002", "1337", "1", "case 2", REAL]):
            game.join(slot, name, *[SPEEDING] * (slot < 2))
        await rig.run(5)
        for text, name in {"002": "002", "1337": "1337", "2": "two", "case 2": "two"}.items():
            assert (await rig.sidecar.bans.preview(text))["name"] == name
        assert await choices(rig, "1") == [REAL, "203.0.113.5"]
        assert await choices(rig, REAL) == [REAL, "203.0.113.7"]
        with pytest.raises(NotFound):
            await rig.ban("9")

        for text in ("002", "2"):
            await rig.ban(text)
        assert (await rig.sidecar.bans.lift("002", "admin"))["lifted"]["name"] == "002"
        assert list(rig.banned()) == [CHEAT]


@pytest.mark.parametrize(
    "text", ["[AQ]Rook", "[aq]rook ", "203.0.113.3:27901", "[203.0.113.3]:41410"]
)
@pytest.mark.parametrize("name", [b"\x10AQ\x11Rook", b"\x90AQ\x91Rook"])
@in_event_loop
async def test_what_status_shows_finds_the_player(tmp_path, name, text):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(1, "other")
        game.join(2, name, SPEEDING)
        await rig.run(5)
        records = [rig.record(each) for each in ("other", "[AQ]Rook")]
        assert find_player(text, records, exactly=True) == records[1]["id"]
        found = await rig.sidecar.history.search(text)
        assert (found.names, len(rig.casework.book.search(text, by_address=True))) == (
            ["[AQ]Rook"],
            1,
        )
        await rig.ban(text)
        assert set(game.seats) == {1}
        await rig.sidecar.bans.lift(text, "admin")


def test_a_port_is_not_taken_for_part_of_an_ipv6_address():
    read = {"[2001:db8::1]:27901": "2001:db8::1/128", "2001:db8::1:2790": "2001:db8::1:2790/128"}
    read |= {"[::ffff:192.0.2.1]:1": "192.0.2.1/32", "12:34": "None"}
    assert {text: str(as_network(text)) for text in read} == read


def test_whom_a_kick_names():
    listed = [("bob", False, 1), ("bobby", True, 2), ("Ann", False, 3), ("Ann", True, 3)]
    listed += [
        ("anna", True, 4),
        ("Cyd", True, 5),
        ("Cyd", False, 6),
        ("Di", True, 7),
        ("x", True, 8),
    ]
    records = [
        {"id": f"{n}abcdef", "name": name, "connected": connected, "address": f"192.0.2.{host}"}
        | {"earlier_names": ["Di"] if name == "x" else []}
        for n, (name, connected, host) in enumerate(listed)
    ]
    found = {"bob": 0, "bobb": 1, "ann": 3, "ANNA": 4, "4abc": 4, "2abcdef": 2, "192.0.2.2": 1}
    assert {text: int(find_player(text, records, exactly=False)[0]) for text in found} == found
    for text in ("", "4", "nobody"):
        with pytest.raises(NotFound):
            find_player(text, records, exactly=False)
    for text in ("bo", "Cyd", "Di"):
        with pytest.raises(Ambiguous, match="fits 2 players"):
            find_player(text, records, exactly=False)
    for text in ("bobb", "4abc"):
        with pytest.raises(Ambiguous, match="this kick bans"):
            find_player(text, records, exactly=True)
