"""The real q2ded, the plugin and the real sidecar together."""

import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from q2lab import ATTACK, Arena, Command, Phase, TrackPilot
from q2sentry.events import State
from q2sentry.sources.recordings.reading import read_recording
from support.fake_game import FakeGame, fake_engine, install_fake
from support.lab import real_server
from support.sidecar import BOT_TRACKS, SidecarProcess, wait_for


@pytest.fixture
def sidecar(tmp_path):
    with SidecarProcess(tmp_path / "state") as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def bot_track():
    (track,) = read_recording(BOT_TRACKS[0]).tracks
    return track


def connected(sidecar):
    return {player["name"]: player for player in sidecar.players() if player["connected"]}


def play_until(server, condition):
    return wait_for(lambda: server.step() or condition())


def kick(server, sidecar, player):
    """`q2sentry kick`, while the game goes on at about its real pace."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sidecar.cli, "kick", player["id"])
        play_until(server, running.done)
    return running.result()


def test_a_client_steered_by_a_real_bots_track_is_flagged_and_then_kicked(tmp_path, bot_track):
    config = "[kick]\nautomatic = true\nsustained_s = 5\nban_minutes = 10"
    with (
        SidecarProcess(tmp_path / "state", config=config) as sidecar,
        real_server(sidecar.state, sidecar.listen, arena=Arena(half_width=4000)) as server,
    ):
        assert sidecar.cli("allow", "127.0.0.2").returncode == 0
        bot = server.join("bot", TrackPilot(bot_track), address="127.0.0.2")
        chaser = server.join("chaser", lambda _: [Command(buttons=ATTACK)], {"spectator": "1"})
        idler = server.join("idler")
        play_until(server, lambda: len(connected(sidecar)) == 3)
        # Each map lasts less than a window, so the window has to span them.
        for _ in range(2):
            server.step(3900)
            assert math.dist(chaser.state.origin, bot.state.origin) < 100
            server.change_map()
        play_until(server, lambda: sidecar.player("bot")["live_s"] > 750)

        players = connected(sidecar)
        assert players["bot"]["verdict"] == "bot", players["bot"]
        assert players["bot"]["flagged_at_s"] is not None
        assert [players[name]["verdict"] for name in ("idler", "chaser")] == ["undecided"] * 2
        assert players["idler"]["live_s"] > 700
        assert players["chaser"]["live_s"] == 0
        for name, flagged in (("bot", 1), ("chaser", 0), ("idler", 0)):
            labels = {"server": "lab", "slot": players[name]["slot"]}
            assert sidecar.metric("q2sentry_player_flagged", **labels) == flagged
        play_until(server, lambda: "   0  bot " in server.console("sv q2sentry"))

        assert bot.in_game  # Flagged for long enough, but on the allowlist.
        assert sidecar.cli("allow", "--remove", "127.0.0.2").returncode == 0
        play_until(server, lambda: bot.phase is Phase.GONE)
        play_until(server, lambda: sidecar.get("/v1/bans")["bans"])

        neighbour = server.join("neighbour", address="127.0.0.3")
        in_disguise = server.connect("someone else", address="127.0.0.2")
        play_until(server, lambda: in_disguise.phase is Phase.GONE)
        assert [client.in_game for client in (idler, chaser, neighbour)] == [True] * 3


def test_the_kick_command_removes_the_right_one_of_two_namesakes(sidecar):
    with real_server(sidecar.state, sidecar.listen) as server:
        twins = [server.join("0") for _ in range(2)]
        play_until(server, lambda: len(sidecar.players()) == 2)
        done = kick(server, sidecar, next(p for p in sidecar.players() if p["slot"] == 1))
        assert done.returncode == 0, done.stderr
        assert [twin.phase for twin in twins] == [Phase.IN_GAME, Phase.GONE]


def test_the_game_plays_on_while_the_sidecar_is_killed_and_restarted(sidecar):
    with real_server(sidecar.state, sidecar.listen, arena=Arena(half_width=4000)) as server:
        runner = server.join("runner", lambda _: [Command(forward=300)])
        leaver = server.join("leaver")
        play_until(server, lambda: len(connected(sidecar)) == 2)

        sidecar.kill()
        places = set()
        for _ in range(100):
            server.step()
            places.add(runner.state.origin)
        assert len(places) == 100
        wait_for(lambda: "link: DOWN, no answer" in server.console("sv q2sentry"))
        leaver.leave()
        server.join("newcomer")

        sidecar.start()
        # Five seconds of the game's time. It stands still while a busy sidecar answers.
        for _ in range(50):
            server.step()
            time.sleep(0.1)
            if set(connected(sidecar)) == {"runner", "newcomer"}:
                break
        assert set(connected(sidecar)) == {"runner", "newcomer"}


@pytest.mark.parametrize("reload", [False, True], ids=["gamemap", "map"])
def test_the_admins_late_kick_spares_the_next_owner_of_the_slot(sidecar, reload):
    with real_server(sidecar.state, sidecar.listen) as server:
        suspect = server.join("player", address="127.0.0.2")
        listed = play_until(server, lambda: connected(sidecar).get("player"))
        suspect.leave()
        server.step(30)
        server.change_map(reload=reload)
        newcomer = server.join("player", address="127.0.0.3")
        assert newcomer.slot == listed["slot"]

        assert kick(server, sidecar, listed).returncode == 1
        server.step(20)
        assert newcomer.in_game


def test_the_sidecar_learns_of_a_mod_that_the_plugin_cannot_read(tmp_path, sidecar):
    done = install_fake(tmp_path / "mod", sidecar.state, sidecar.listen, api=2023)
    with FakeGame([fake_engine()], done.plugins[0]) as game:
        game.start()
        wait_for(lambda: sidecar.metric("q2sentry_server_observing", server="fake") == 0)


def test_the_same_path_gets_the_same_verdict_at_every_frame_rate(tmp_path, sidecar, bot_track):
    """q2ded runs at 10 Hz only, so this is the scripted engine."""
    samples = bot_track.samples[bot_track.samples["state"] == State.PLAYING][:7600]
    path = samples[["x", "y", "z", "yaw", "pitch", "flags"]].tolist()

    def install(name):
        done = install_fake(tmp_path / name, sidecar.state, sidecar.listen, name=name)
        return FakeGame([fake_engine()], done.plugins[0])

    def play(fps, installed):
        name = f"at{fps}"
        with installed as game:
            game.start(fps)
            game.join(0, name)
            wait_for(lambda: game.run(*["frame"] * (fps // 10)) or sidecar.player(name))
            for start in range(0, len(path), 100):
                game.run(*frames_along(path[start : start + 101], fps // 10))
                # Or this would outrun the sidecar's socket.
                wait_for(lambda sent=start: sidecar.player(name)["live_s"] >= sent / 10 - 10)
            return sidecar.player(name)

    rates = (10, 20, 40, 60)
    with ThreadPoolExecutor() as threads:  # Each mostly waits for the sidecar.
        results = list(threads.map(play, rates, [install(f"at{fps}") for fps in rates]))
    assert [player["verdict"] for player in results] == ["bot"] * 4
    assert [p["score"] for p in results] == pytest.approx([results[0]["score"]] * 4, rel=0.1)


def frames_along(path, frames_per_tick):
    for before, (*place, yaw, pitch, teleported) in itertools.pairwise(path):
        if teleported:
            yield "sv event 1 6"
        for frame in range(1, frames_per_tick + 1):
            share = frame / frames_per_tick
            x, y, z = (old + share * (new - old) for old, new in zip(before, place, strict=False))
            yield f"sv body 1 {x} {y} {z} 0"
            yield f"sv state 1 0 {pitch} {yaw} 20"
            yield f"think 0 {100 // frames_per_tick}"
            yield "frame"
