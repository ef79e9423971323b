"""The plugin neither changes the game nor brings it down."""

import random
import subprocess
from pathlib import Path

from q2lab import MAPS, Arena, Brawler, LabServer
from q2lab.protocol import STAT_FRAGS
from q2sentry.base.state_dir import StateDir
from q2sentry.events import Hit
from q2sentry.install.mod_folder import ModFolder
from q2sentry.sources.feed import wire
from support.fake_game import HARNESS, PLUGIN_SOURCES, compile_harness, sanitizer_flags
from support.lab import built_plugin, need_q2ded
from support.mock_sidecar import MockSidecar
from support.needs import missing


def small_server():
    return LabServer(need_q2ded(), arena=Arena(half_width=300), cvars={"cheats": 1})


def start_brawl(server, players):
    return [server.join(f"p{n}", Brawler(server.clients, seed=n)) for n in range(players)]


def test_a_seeded_game_is_the_same_with_and_without_the_plugin(tmp_path):
    def play(server):
        server.start()
        clients, history = start_brawl(server, 6), []
        for frame in range(500):
            if frame == 400:
                server.change_map()
            server.step()
            history.append([client.state for client in clients])
        return history, [list(client.printed) for client in clients]

    with small_server() as server:
        without = play(server)
    state = StateDir(tmp_path)
    with MockSidecar(state.key(create=True)) as sidecar, small_server() as server:
        server.install_plugin(state, sidecar.address, built=built_plugin())
        server.after_frame = sidecar.poll
        watched = play(server)

    assert sum(abs(state.stats[STAT_FRAGS]) for state in without[0][399]) > 10
    assert len(sidecar.all(Hit)) > 20
    assert watched == without


def test_a_hundred_map_changes_and_reloads_under_the_sanitizers(tmp_path):
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not Path(runtime).is_absolute():
        missing("GCC's libasan.so")
    state = StateDir(tmp_path)
    chance = random.Random(15)
    with MockSidecar(state.key(create=True)) as sidecar, small_server() as server:
        server.install_plugin(state, sidecar.address, built=built_plugin(*sanitizer_flags()))
        # The engine itself leaks, so test_other_games.py checks the plugin for that.
        server.start({"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"})
        server.after_frame = sidecar.poll
        clients = start_brawl(server, 4)
        descriptors = len(list(Path(f"/proc/{server.pid}/fd").iterdir()))

        for change in range(100):
            if change % 10 == 6:
                sidecar.go_down()
            elif change % 10 in (9, 3):
                sidecar.restart()
            server.change_map(MAPS[change % 2], reload=chance.random() < 0.5)
            server.step(60 if change % 10 == 0 else 4)
            if change % 10 == 4:
                visitor = server.join("visitor")
                player = sidecar.player("visitor")
                sidecar.send(wire.Kick(change, player.slot, player.connection, sidecar.tick + 9))
                server.step(2)
                assert not visitor.in_game
                server.console("sv q2sentry")

        assert [client.levels_entered for client in clients] == [101] * 4
        assert len(sidecar.all(Hit)) > 20
        assert sidecar.envelopes[-1].nonce == sidecar.nonce
        assert len(list(Path(f"/proc/{server.pid}/fd").iterdir())) == descriptors
        assert server.stop() == 0
        assert "Sanitizer" not in server.log
        assert "runtime error" not in server.log


def test_the_command_decoder_survives_fuzzing(tmp_path):
    sources = [HARNESS / "fuzz_commands.c", *PLUGIN_SOURCES.glob("*.c")]
    fuzzer = compile_harness("fuzz_commands", *sanitizer_flags(), *sources)
    ModFolder(tmp_path).write_key(bytes(32), None)
    with MockSidecar(bytes(32)) as sink:
        printed = subprocess.check_output([fuzzer, tmp_path, sink.address, "1", "100000"])
    kicks_queued, refused = map(int, printed.split())
    assert kicks_queued > 100
    assert 1000 < refused < 90_000
