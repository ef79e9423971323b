"""What the sidecar is compared with."""

import functools
import math
import struct
import time
import warnings
from collections import deque

import numpy as np
from sklearn.manifold import Isomap
from sklearn.svm import SVC

import fleet
from q2sentry.detectors.movement.model_file import parse_model
from q2sentry.events import SAMPLE
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Signer
from q2sentry.store.models import model_loader

_KEY = bytes(32)
_POSITION = struct.Struct(f"<I3f{SAMPLE.itemsize - 16}x")
_TRAINING_POINTS = len(model_loader()("movement", parse_model).arrays["points"])


class _Window:
    """Keeps its histogram as it goes: recounting at each verdict would flatter the sidecar."""

    def __init__(self) -> None:
        self.steps = deque([0] * fleet.WINDOW_TICKS)
        self.counts = [fleet.WINDOW_TICKS] + [0] * 200
        self.position = (0.0, 0.0, 0.0)

    def add(self, position: tuple[float, float, float]) -> None:
        step = min(int(math.dist(position, self.position)), 200)
        self.position = position
        self.steps.append(step)
        self.counts[step] += 1
        self.counts[self.steps.popleft()] -= 1


@functools.cache
def _fitted() -> tuple[Isomap, SVC]:
    training = np.random.default_rng(0).dirichlet(np.ones(201), _TRAINING_POINTS)
    with warnings.catch_warnings(action="ignore"):
        isomap = Isomap(n_neighbors=5, n_components=5).fit(training)
    return isomap, SVC().fit(isomap.embedding_, isomap.embedding_[:, 0] > 0)


def plain_players_per_cpu_second(servers: int, seconds: int, *, batched: bool) -> float:
    """A deque per player, and scikit-learn's Isomap and SVC on each player every 5 s.

    Batched, they are called once a second for all who are due, and otherwise once for each.

    It is spared the socket, the view angles, the checkpoints and the scrapes.
    """
    isomap, classifier = _fitted()
    games = [fleet.Server(number, _KEY, weapons=0) for number in range(servers)]
    windows = {
        (game.sender.load_id, seat + 1): _Window() for game in games for seat in range(fleet.SEATS)
    }
    traffic = [[d for game in games * 10 for d in game.datagrams()] for _ in range(seconds)]
    signer, verdicts = Signer(_KEY), 0
    started = time.process_time()
    for datagrams in traffic:
        due = []
        for datagram in datagrams:
            envelope = signer.open(Direction.FROM_PLUGIN, datagram)
            frame = wire.decode(envelope.body)[-1]
            for connection, x, y, z in _POSITION.iter_unpack(frame.packed):
                window = windows[envelope.load_id, connection]
                window.add((x, y, z))
                if frame.tick % 50 == 0:
                    due.append(window.counts)
        for batch in [due] if batched and due else [[counts] for counts in due]:
            classifier.decision_function(isomap.transform(np.array(batch) / fleet.WINDOW_TICKS))
        verdicts += len(due)
    spent_s = time.process_time() - started
    assert verdicts == len(windows) * seconds // 5
    return len(windows) * seconds / spent_s
