"""Refusal at connect: the plugin alone under the sanitizers, and then the whole chain on q2ded."""

import ipaddress
import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from q2lab import Command, Phase
from q2sentry.moderation.networks import parse_network, span
from q2sentry.sources.feed import ban_list, wire
from q2sentry.sources.feed.ban_list import NEVER, Entry, Kind
from support.fake_game import frames
from support.lab import real_server
from support.needs import ROOT
from support.sidecar import SidecarProcess, wait_for


def entry(network, kind=Kind.BAN, ends_at=NEVER, text=b"go away"):
    first, prefix = span(parse_network(network))
    return Entry(kind, prefix, first, ends_at if kind == Kind.BAN else 0, text)


def hand_over(game, sidecar, packed, lose=lambda: False):
    frames(game, sidecar, count=2)
    while (state := sidecar.all(wire.BansHeld)[-1]).held != packed[:16]:
        start, step = state.received if state.arriving == packed[:16] else 0, wire.BAN_LIST_PART
        for at in range(start, len(packed), step)[:8]:
            if not lose():
                sidecar.send(wire.BanListPart(packed[:16], len(packed), at, packed[at : at + step]))
        frames(game, sidecar, count=10)


def knock(game, address, name="x", slot=0):
    """What they are told, or None if they get in."""
    host = f"[{address}]" if ":" in address else address
    printed = game.run(f"connect {slot} \\name\\{name}\\ip\\{host}:1")
    return None if "accepted 1" in printed else printed.split("\\rejmsg\\")[1].strip()


def test_a_long_list_arrives_through_loss_and_refuses_just_whom_it_covers(start):
    game, sidecar = start()
    dice = random.Random(1)
    networks = {
        ipaddress.ip_network((10 << 24 | dice.getrandbits(16), dice.randint(25, 32)), strict=False)
        for _ in range(1000)
    }
    packed = ban_list.pack(entry(str(network)) for network in networks)
    hand_over(game, sidecar, packed, lose=lambda: dice.random() < 0.1)
    for address in (ipaddress.ip_address(10 << 24 | dice.getrandbits(16)) for _ in range(200)):
        assert bool(knock(game, str(address))) == any(address in each for each in networks)


def test_ends_allowances_and_passes(start):
    game, sidecar = start()
    now = int(time.time())
    entries = [
        entry("203.0.113.0/24", ends_at=now + 3600, text=b"for an hour"),
        entry("203.0.113.7", text=b"for good"),
        entry("192.0.2.1", ends_at=now - 1),
        entry("2001:db8::/64"),
        entry("::/64"),
        entry("203.0.113.128/25", Kind.ALLOWED),
        entry("203.0.113.7", Kind.PASS, text=b"housemate"),
    ]
    hand_over(game, sidecar, ban_list.pack(entries))
    told = {
        "203.0.113.1": "for an hour",
        "::ffff:203.0.113.7": "for good",
        "2001:db8::9": "go away",
        "2001:db8:1::9": None,
        "192.0.2.1": None,
        "203.0.113.200": None,
    }
    assert {address: knock(game, address) for address in told} == told
    assert knock(game, "203.0.113.8", "housemate")
    assert [knock(game, "203.0.113.7", "housemate", slot) for slot in (0, 1, 0)] == [
        None,
        "for good",
        None,
    ]
    # A key without a value, after a forged address.
    assert "for good" in game.run("connect 2 \\ip\\192.0.2.9\\odd\\ip\\203.0.113.7:1")


def test_a_full_userinfo_is_refused_only_while_somebody_is_banned(start):
    game, sidecar = start()
    full = f"connect 0 \\name\\x\\pad\\{'x' * 490}"
    assert "accepted 1" in game.run(full)
    hand_over(game, sidecar, ban_list.pack([entry("192.0.2.1")]))
    assert "userinfo is too long" in game.run(full)
    hand_over(game, sidecar, ban_list.pack([entry("192.0.2.1", ends_at=1)]))
    assert "accepted 1" in game.run(full)


def test_the_list_outlasts_a_reload_unless_its_file_is_damaged(start):
    game, sidecar = start()
    hand_over(game, sidecar, ban_list.pack([entry("192.0.2.1")]))
    sidecar.go_down()
    game.run("unload")
    game.start()
    assert knock(game, "192.0.2.1")
    game.run("unload")
    [file] = game.plugin.parent.glob(".q2sentry.bans*")
    assert file.stat().st_mode & 0o077 == 0
    file.write_bytes(file.read_bytes().replace(b"away", b"home"))
    assert "damaged" in game.start()
    assert not knock(game, "192.0.2.1")


def test_version_2_of_its_file(start):
    game, _ = start()
    game.run("unload")
    sample = (ROOT / "tests" / "data" / "v2" / "plugin.bans").read_bytes()
    (game.plugin.parent / ".q2sentry.bans").write_bytes(sample)
    game.start()
    assert knock(game, "203.0.113.1") == "You are banned permanently: a bot"
    assert knock(game, "203.0.113.1", "housemate") is None


def test_any_bytes_are_safe_as_a_list(start):
    game, sidecar = start()
    dice = random.Random(2)
    sound = ban_list.pack([entry("192.0.2.1"), entry("192.0.2.1", Kind.PASS), entry("::/0")])
    for _ in range(40):
        damaged = bytearray(dice.randbytes(16) + sound[16 : dice.choice([None, 16, 30, 70])])
        for _ in range(3):
            damaged[dice.randrange(len(damaged))] = dice.choice([0, 1, 128, 255])
        frames(game, sidecar, count=2)
        sidecar.send(wire.BanListPart(bytes(damaged[:16]), len(damaged), 0, bytes(damaged)))
        frames(game, sidecar)
        knock(game, "192.0.2.1")
        game.run("unload")
        game.start()
        sidecar.records.clear()
    assert knock(game, "192.0.2.1") is None


def test_a_kick_that_waited_out_a_stall_is_not_carried_out(start):
    game, sidecar = start()
    game.join(0, "x")
    frames(game, sidecar, count=2)
    sidecar.send(wire.Kick(1, 0, 1, 1000, 1, b"too late"))
    sidecar.send(wire.Kick(2, 0, 1, 1000, NEVER, b"100%s speed"))
    printed = frames(game, sidecar)
    assert sidecar.all(wire.KickResult) == [(1, wire.KickOutcome.EXPIRED)]
    assert printed.startswith("100%s speed\nqueued")


def test_on_q2ded_a_ban_is_refused_at_connect_with_the_sidecar_stopped(tmp_path):
    def refusal(name, address="127.0.0.2", **userinfo):
        client = server.connect(name, userinfo=userinfo, address=address)
        server.step_until(lambda: client.phase in (Phase.IN_GAME, Phase.GONE))
        assert client.in_game or not client.levels_entered
        return None if client.in_game else b"".join(client.printed).decode()

    def during(*command):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(sidecar.cli, *command)
            wait_for(lambda: server.step() or running.done())
        assert running.result().returncode == 0, running.result().stderr
        return running.result().stdout

    with (
        SidecarProcess(tmp_path / "state") as sidecar,
        real_server(sidecar.state, sidecar.listen) as server,
    ):
        saved = server.game_dir / ".q2sentry.bans"
        cheat, housemate = (server.join(name, address="127.0.0.2") for name in ("cheat", "mate"))
        wait_for(lambda: server.step() or len(sidecar.players()) == 2)
        assert "Kicked 'cheat'" in during("ban", "cheat", "--minutes", 90, "--reason", "wall\\häck")
        wait_for(lambda: server.step() or saved.exists())
        [ban] = sidecar.get("/v1/bans")["bans"]
        day = time.strftime("%Y-%m-%d %H:%M", time.gmtime(-(-ban["ends_at"] // 60) * 60))
        notice = f"wall/hack (banned until {day} UTC)\n"
        assert (cheat.phase, notice.encode() in cheat.printed) == (Phase.GONE, True)

        sidecar.stop()
        server.change_map(reload=True)
        assert housemate.in_game
        for name in ("cheat", "new name", "mate"):
            assert refusal(name).startswith(notice)
        assert "too long" in refusal("cheat", a="x" * 220, b="x" * 215)
        assert refusal("cheat", ip="127.0.0.9\\ip\\127.0.0.9\\odd").startswith(notice)
        assert refusal("cheat", "127.0.0.3") is None

        os.kill(server.pid, signal.SIGKILL)
        server.stop()
        server.start()
        assert refusal("cheat").startswith(notice)

        sidecar.start()
        during("unban", "cheat")
        wait_for(lambda: server.step() or b"banned" not in saved.read_bytes())
        assert refusal("cheat") is None


def test_on_q2ded_two_cheats_from_one_house_are_kicked_together_and_both_stay_out(tmp_path):
    def speeding(_):
        return [Command()] * (2 if cheating else 1)

    def passes():
        held = saved.read_bytes() if saved.exists() else b""
        return [name for name in names if name.encode() in held]

    rules = "automatic = true\nsustained_s = 5\nban_minutes = 60\n[actions]\nspeed = 'kick'"
    with (
        SidecarProcess(tmp_path / "state", config=f"[kick]\n{rules}") as sidecar,
        real_server(sidecar.state, sidecar.listen) as server,
    ):
        saved, cheating = server.game_dir / ".q2sentry.bans", False
        names = ["mate1", "mate2", "cheat1", "cheat2"]
        mates = [server.join(name, address="127.0.0.2") for name in names[:2]]
        for name in names[2:]:
            server.join(name, speeding, address="127.0.0.2")
        cheating = True
        wait_for(lambda: server.step() or passes() == names[:2])
        server.change_map(reload=True)
        assert all(mate.in_game for mate in mates)
        back = [server.connect(name, address="127.0.0.2") for name in names[2:]]
        server.step_until(lambda: all(client.phase is Phase.GONE for client in back))
        assert not any(client.levels_entered for client in back)


def test_on_q2ded_a_long_list_arrives_while_a_housemate_keeps_renaming(tmp_path):
    def acting(path, body):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(sidecar.act, "POST", path, body)
            wait_for(lambda: server.step() or running.done())
        assert running.result()[0] == 200, running.result()

    def renaming_until_saved(text):
        def step():
            mate.change(f"mate{server.frames}")
            server.step()
            time.sleep(0.05)  # A list then takes seconds, and a new name comes before its end.
            return saved.exists() and text in saved.read_bytes()

        wait_for(step)

    def gets_in(address):
        client = server.connect("x", address=address)
        server.step_until(lambda: client.phase in (Phase.IN_GAME, Phase.GONE))
        return client.in_game

    with (
        SidecarProcess(tmp_path / "state") as sidecar,
        real_server(sidecar.state, sidecar.listen) as server,
    ):
        saved = server.game_dir / ".q2sentry.bans"
        _, mate = (server.join(name, address="127.0.0.2") for name in (b"\x10AQ\x11Rook", "mate"))
        wait_for(lambda: server.step() or len(sidecar.players()) == 2)
        acting("/v1/bans", {"target": re.search(r"\S+Rook", server.console("status"))[0]})
        lines = [f'BAN: IP 10.0.{n // 256}.{n % 256} MSG "{n:090}"' for n in range(2000)]
        lines += ['BAN: IP 127.0.5.0/24 MSG "closed"', "BAN: + IP 127.0.5.7"]
        acting("/v1/bans/import", "\n".join(lines).encode())
        renaming_until_saved(b"closed")
        acting("/v1/bans", {"target": "127.0.6.1", "reason": "the latest"})
        # The same network as a piece of the ban with the exception, and it must not shorten that.
        acting("/v1/bans", {"target": "127.0.5.6", "minutes": 0.01})
        renaming_until_saved(b"the latest")
        sidecar.stop()
        knocking = ["127.0.5.6", "127.0.5.7", "127.0.5.8", "127.0.6.1"]
        assert [address for address in knocking if gets_in(address)] == ["127.0.5.7"]


def test_on_q2ded_a_ban_outlasts_the_restore_of_an_older_backup(tmp_path):
    def gets_in(address):
        client = server.connect("x", address=address)
        server.step_until(lambda: client.phase in (Phase.IN_GAME, Phase.GONE))
        return client.in_game

    def holds(text):
        return server.step() or (saved.exists() and text in saved.read_bytes())

    with (
        SidecarProcess(tmp_path / "state") as sidecar,
        real_server(sidecar.state, sidecar.listen) as server,
    ):
        saved = server.game_dir / ".q2sentry.bans"
        assert sidecar.cli("backup", tmp_path / "b").returncode == 0
        sidecar.act("POST", "/v1/bans", {"target": "127.0.0.2", "reason": "after the backup"})
        wait_for(lambda: holds(b"after the backup"))
        sidecar.kill()
        assert "Bans that go: 127.0.0.2." in sidecar.cli("restore", tmp_path / "b").stdout
        sidecar.start()
        wait_for(lambda: server.step() or "newer list" in str(sidecar.get("/v1/status")))
        assert "Give it the list below" in sidecar.get("/bans")
        assert not gets_in("127.0.0.2")

        sidecar.act("POST", "/v1/bans", {"target": "127.0.0.3", "reason": "after the restore"})
        assert sidecar.cli("bans", "--import", saved, "--replace-kept").returncode == 0
        wait_for(lambda: holds(b"after the restore"))
        assert [gets_in(f"127.0.0.{n}") for n in (2, 3, 4)] == [False, False, True]
