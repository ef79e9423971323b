"""On the real q2ded, a kick removes the player it names, and nothing else removes anybody."""

import pytest

from q2lab import Phase
from q2sentry.events import Presence
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Signer
from q2sentry.sources.feed.wire import KickOutcome
from support.lab import mocked_server

HOSTILE_NAMES = [
    b"0",
    b"two words",
    b"x;set owned 1",
    b"x\nset owned 1\n",
    b"x\x8aset owned 1\x8a",
    b"$rcon_password",
    b"%s%s%n",
    b"\x1b[2J\xfe\xa2",
]


@pytest.fixture
def lab():
    with mocked_server(cvars={"maxclients": 40}) as pair:
        yield pair


def kick_of(sidecar, name, kick_id=1, valid_ticks=500):
    player = sidecar.player(name)
    return wire.Kick(kick_id, player.slot, player.connection, sidecar.tick + valid_ticks)


def outcomes(sidecar):
    return [result.outcome for result in sidecar.all(wire.KickResult)]


def test_the_named_player_leaves_and_only_then_is_it_confirmed(lab):
    server, sidecar = lab
    bystander, target = server.join("bystander"), server.join("target")
    kick = kick_of(sidecar, "target")
    sidecar.send(kick)
    sidecar.send(kick)
    server.step()
    assert outcomes(sidecar) == []
    server.step()
    assert sidecar.all(wire.KickResult) == [(1, KickOutcome.KICKED)]
    assert (bystander.phase, target.phase) == (Phase.IN_GAME, Phase.GONE)

    server.step(30)
    newcomer = server.join("target")
    sidecar.send(kick)  # The result was lost, so the sidecar asks again.
    server.step(3)
    assert outcomes(sidecar) == [KickOutcome.KICKED] * 2
    assert (newcomer.slot, newcomer.phase) == (target.slot, Phase.IN_GAME)


def test_thirty_two_kicks_at_once(lab):
    server, sidecar = lab
    clients = [server.join(f"p{number}") for number in range(33)]
    sidecar.send(*(kick_of(sidecar, f"p{number}", number) for number in range(1, 33)))
    server.step(2)
    assert outcomes(sidecar) == [KickOutcome.KICKED] * 32
    assert [player.name for player in present(server, sidecar)] == [b"p0"]
    assert clients[0].slot == 0


def present(server, sidecar):
    sidecar.records.clear()
    server.step(20)
    return sidecar.all(Presence)


@pytest.mark.parametrize("between", ["nothing", "gamemap", "map"])
def test_the_newcomer_stays_when_the_slot_has_changed_hands(lab, between):
    server, sidecar = lab
    suspect = server.join("same name")
    kick = kick_of(sidecar, "same name")
    sealed_in_time = sidecar.seal(kick, sequence=10**6)
    suspect.leave()
    server.step(30)
    if between != "nothing":
        server.change_map(reload=between == "map")
    newcomer = server.join("same name")
    assert newcomer.slot == suspect.slot

    sidecar.send_datagram(sealed_in_time)
    server.step(15)
    assert newcomer.in_game
    # After `map` even the connection number is the same, and only the load id differs.
    assert outcomes(sidecar) == ([] if between == "map" else [KickOutcome.NOT_THERE])


@pytest.mark.parametrize("control", [False, True], ids=["plugin", "plain kick, as a control"])
def test_a_kick_queued_behind_gamemap_spares_the_newcomer(control):
    with mocked_server() as (server, sidecar):
        suspect = server.join("suspect")
        suspect.slow_to_load = True
        # An alias run by rcon is queued in the next frame, just before the plugin queues its kick.
        server.console(f'alias change "gamemap arena2{";kick 0" * control}"')
        server.rcon("change")
        if not control:
            sidecar.send(kick_of(sidecar, "suspect"))
        server.step_until(lambda: suspect.phase is Phase.LOADING)
        suspect.leave()
        server.step(30)

        newcomer = server.connect("newcomer")
        server.step(20)
        assert newcomer.slot == suspect.slot
        assert newcomer.phase is (Phase.GONE if control else Phase.IN_GAME)
        assert outcomes(sidecar) == ([] if control else [KickOutcome.NOT_NOW])


def test_a_loading_player_is_kicked_on_a_later_try(lab):
    server, sidecar = lab
    suspect = server.join("suspect")
    kick = kick_of(sidecar, "suspect")
    server.console("gamemap arena2")
    sidecar.send(kick)
    server.step_until(lambda: suspect.levels_entered == 2)
    assert outcomes(sidecar) == [KickOutcome.NOT_NOW]
    sidecar.send(kick)
    server.step(2)
    assert outcomes(sidecar)[-1] == KickOutcome.KICKED
    assert suspect.phase is Phase.GONE


def test_an_expired_kick_does_nothing(lab):
    server, sidecar = lab
    player = server.join("player")
    kick = kick_of(sidecar, "player", valid_ticks=5)
    server.step(5)
    sidecar.send(kick)
    server.step(15)
    assert outcomes(sidecar) == [KickOutcome.EXPIRED]
    assert player.in_game


def test_forged_and_replayed_kicks_do_nothing(lab):
    server, sidecar = lab
    player = server.join("player")
    kick = kick_of(sidecar, "player")
    captured_hello = sidecar.send(wire.Hello(sidecar.envelopes[-1].sequence))
    withheld = sidecar.seal(kick)
    server.step()
    sidecar.restart()
    server.step(2)
    overtaken = sidecar.seal(kick)
    sidecar.send(wire.Verdicts(()))
    genuine = sidecar.seal(kick)

    bad = [
        sidecar.seal(kick, signer=Signer(bytes(32))),
        genuine[:40] + bytes([genuine[40] ^ 1]) + genuine[41:],
        genuine[:-16],
        sidecar.seal(kick, direction=Direction.FROM_PLUGIN),
        sidecar.seal(kick, load_id=1),
        sidecar.seal(kick, nonce=0),
        sidecar.seal(wire.Hello(10**9), kick, nonce=5),
        sidecar.seal(body=wire.encode(kick) + b"\x81\xff"),
        captured_hello,
        withheld,
        overtaken,
        b"",
    ]
    for datagram in bad:
        sidecar.send_datagram(datagram)
    server.step(15)
    assert player.in_game
    assert outcomes(sidecar) == []
    assert f"{len(bad)} refused" in server.console("sv q2sentry")

    sidecar.send(kick)
    server.step(2)
    assert player.phase is Phase.GONE


def test_hostile_and_duplicate_names_reach_no_console(lab):
    server, sidecar = lab
    first = server.join("first")
    twins = [server.join("twin") for _ in range(2)]
    sidecar.send(kick_of(sidecar, "twin", 99))
    for number, name in enumerate(HOSTILE_NAMES):
        client = server.join(name.replace(b"\n", b" "))
        client.change(name)
        server.step(2)
        report = server.console("sv q2sentry").splitlines()
        assert [line.split()[1:] for line in report[4:]] == [["unknown", "-"]] * 3
        newest = max(sidecar.all(Presence))
        sidecar.send(wire.Kick(number, newest.slot, newest.connection, sidecar.tick + 9))
        server.step(2)
        assert client.phase is Phase.GONE
    never_seen = set(HOSTILE_NAMES) - {player.name for player in sidecar.all(Presence)}
    assert never_seen == {b"x;set owned 1"}  # The mod itself replaces that one.
    assert first.in_game
    assert [twin.in_game for twin in twins] == [True, False]
    assert server.console("echo <$owned >").strip() == "< >"


def test_sv_q2sentry_shows_the_link_and_the_verdicts(lab):
    server, sidecar = lab
    for name in ("a", "b", "c", "d"):
        server.join(name)
    sidecar.send(wire.Verdicts(((1, 2, 712), (2, 1, 700), (3, 0, 12), (77, 2, 1))))
    sidecar.send(wire.Findings(2, b"aim: snap\n%s"))
    sidecar.send(wire.Findings(77, b"speed"))
    server.step()
    report = server.console("sv q2sentry").splitlines()
    assert report[:2] == [f'q2sentry: server "lab", sidecar {sidecar.address}', "link: up"]
    assert [line.split() for line in report[4:]] == [
        ["0", "bot", "712", "s"],
        ["1", "human", "700", "s", "FOUND", "aim:", "snap?%s"],
        ["2", "undecided", "12", "s"],
        ["3", "unknown", "-"],
    ]
    sidecar.send(wire.Verdicts(((2, 1, 705),)))
    server.step()
    assert "FOUND" not in server.console("sv q2sentry")
    assert "Svcmd_Test_f" in server.console("sv test")


@pytest.mark.parametrize("frames", [0, 1, 2])
@pytest.mark.parametrize("command", ["map", "gamemap"])
def test_around_a_change_of_map_a_kick_is_confirmed_only_if_they_are_gone(lab, command, frames):
    server, sidecar = lab
    target = server.join("target")
    sidecar.send(kick_of(sidecar, "target"))
    server.step(frames)
    server.console(f"{command} arena2")
    server.step(30)
    gone = frames >= (2 if command == "map" else 1)
    assert (KickOutcome.KICKED in outcomes(sidecar), target.phase is Phase.GONE) == (gone, gone)
