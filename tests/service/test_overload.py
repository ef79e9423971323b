"""Ten times more traffic than the sidecar takes in, made of real people's play."""

import contextlib
import signal

import numpy as np

from q2sentry.base.addresses import Endpoint, connect_udp
from q2sentry.events import Frame, State
from q2sentry.sources.recordings.reading import read_recording
from support.game import Plugin
from support.monitoring import prometheus, query
from support.sidecar import SidecarProcess, wait_for

SERVERS, SEATS, ROUNDS, TICKS_PER_ROUND = 4, 24, 24, 4000


class Flooder:
    """One server that never waits. Its bodies are packed ahead, so that it can be fast."""

    def __init__(self, number, sidecar, tracks):
        self.plugin = Plugin(f"flood{number}", number, sidecar.state.key())
        self.socket = connect_udp(Endpoint.parse(sidecar.listen))
        for slot, track in enumerate(tracks):
            playing = track.samples[track.samples["state"] == State.PLAYING]
            self.plugin.join(slot, track.name[-20:], np.resize(playing, TICKS_PER_ROUND + 137))
        self.socket.send(self.plugin.sender.seal([self.plugin.heartbeat()])[0])
        self.socket.settimeout(60)
        self.plugin.hear(self.socket.recv(1200))
        self.frames = np.stack([seat.samples for seat in self.plugin.seats.values()], axis=1)
        self.frames["connection"] = np.arange(len(tracks)) + 1

    def send_tick(self):
        plugin = self.plugin
        records = [Frame(plugin.tick, self.frames[plugin.tick % len(self.frames)].tobytes())]
        if plugin.tick % 20 == 0:
            records = [plugin.heartbeat(), *plugin.presences(), *records]
        for datagram in plugin.sender.seal(records):
            with contextlib.suppress(OSError):
                self.socket.send(datagram)
        plugin.tick += 1


def test_overload_is_counted_alerts_and_accuses_nobody(shared, tmp_path):
    def sent():
        return sum(flooder.plugin.sender.sent - 1 for flooder in flooders)  # Less the handshakes.

    def fates():
        dropped = sidecar.get("/v1/status")["datagrams_dropped"]
        used = sidecar.metric("q2sentry_datagrams_accepted_total")
        return used, dropped["kernel"], dropped["queue_full"]

    files = sorted((shared / "corpus/human").glob("*.csv.gz"))[: SERVERS * SEATS]
    tracks = [read_recording(file).tracks[0] for file in files]
    with (
        SidecarProcess(tmp_path / "s", config="limits.queued_datagrams = 512") as sidecar,
        prometheus(tmp_path, sidecar) as address,
    ):
        wait_for(lambda: query(address, "q2sentry_datagrams_dropped_total"))
        flooders = [Flooder(n, sidecar, tracks[n::SERVERS]) for n in range(SERVERS)]
        memory = []
        for _ in range(ROUNDS):
            # Held still for most of each round, it is as slow as the test needs on any machine.
            for tick in range(TICKS_PER_ROUND):
                if tick in (0, TICKS_PER_ROUND - 100):
                    sidecar.process.send_signal(signal.SIGCONT if tick else signal.SIGSTOP)
                for flooder in flooders:
                    flooder.send_tick()
            assert sidecar.request("GET", "/healthz")[0] == 200
            wait_for(lambda: sum(fates()) == sent(), what="every datagram to be accounted for")
            memory.append(sidecar.metric("q2sentry_process_resident_memory_bytes"))

        wait_for(lambda: query(address, 'ALERTS{alertname="Q2sentryOverload",alertstate="firing"}'))
        used, dropped_by_the_kernel, _ = fates()
        assert sent() > 10 * used
        assert dropped_by_the_kernel > 0
        # Kept, the datagrams would take 300 MB. Those that are used fill the windows, the
        # recorder's buffer and a case for each loop, which level off at 85 MB.
        assert memory[-1] - memory[2] < 100e6
        players = sidecar.players()
        assert len(players) == len(tracks)
        assert np.median([player["live_s"] for player in players]) > 120
        # The flood does play each track in a loop.
        assert {each["detector"] for player in players for each in player["findings"]} <= {"loop"}
        for flooder in flooders:
            flooder.socket.close()
