import asyncio
import io
import json

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from q2sentry.ratings import Rater
from q2sentry.ratings.context import HITS_TO_LEARN
from q2sentry.training.papers.four_players import PLAYERS
from q2sentry.web.hits_route import hits_handler

HIT = {"x": 0, "y": 0, "strength": 0}


def post(*bodies, rater=None):
    """The status and answer of each body, posted in turn to one server."""
    rater = Rater() if rater is None else rater

    async def refit():
        await asyncio.to_thread(rater.fit_now)

    async def run():
        app = web.Application()
        app.router.add_post("/v1/hits", hits_handler(rater, refit))
        answers = []
        async with TestClient(TestServer(app, host="127.0.0.1")) as client:
            for body in bodies:
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                response = await client.post("/v1/hits", data=io.BytesIO(data))
                answers.append((response.status, await response.json()))
        return answers

    return asyncio.run(run())


def batch(count, seed=0, player="steady", **more):
    hits = PLAYERS[player](np.random.default_rng(seed), count).tolist()
    return {"context": "c", "hits": [dict(zip(HIT, hit, strict=True)) for hit in hits], **more}


def outlier_share(answer):
    return np.mean([rating["outlier"] for rating in answer[1]["ratings"]])


@pytest.mark.parametrize("hits", [[HIT], HIT])
def test_one_hit(hits):
    rating = {"score": 0, "outlier": False, "grade": "ordinary", "learning": True}
    assert post({"context": "c", "hits": hits}) == [(200, {"ratings": [rating]})]


@pytest.mark.parametrize("size", [1, 70, 1000])
def test_learning_ends_at_the_same_hit_however_they_are_batched(size):
    answers = post(*(batch(size, seed) for seed in range(HITS_TO_LEARN // size + 1)))
    learning = [rating["learning"] for _, answer in answers for rating in answer["ratings"]]
    assert learning.index(False) == sum(learning) == HITS_TO_LEARN


def test_batches_sent_back_to_back_move_the_boundary():
    moved = [batch(1000, seed, "low, left and soft") for seed in (2, 3, 4)]
    answers = post(batch(1000, 0), batch(1000, 1), *moved)
    assert outlier_share(answers[2]) > 0.9
    assert outlier_share(answers[4]) == pytest.approx(0.05, abs=0.02)


def test_a_new_nu_applies_at_once_and_stays():
    answers = post(batch(1000, 0), batch(1000, 1), batch(1000, 2, nu=0.2), batch(1000, 3))
    assert [outlier_share(each) for each in answers[1:]] == pytest.approx(
        [0.05, 0.2, 0.2], abs=0.04
    )


def test_an_empty_batch_makes_no_context():
    rater = Rater()
    assert post({"context": "c", "hits": []}, rater=rater) == [(200, {"ratings": []})]
    assert len(rater) == 0


@pytest.mark.parametrize(
    ("body", "field"),
    [
        *(
            ({"context": "c", "hits": [HIT, {**HIT, "strength": bad}]}, "hits[1].strength")
            for bad in (float("nan"), float("inf"), "1", True, None, [1], 1e300, 10**400)
        ),
        ({"context": "c", "hits": [{"x": 0, "strength": 0}]}, "hits[0].y"),
        ({"context": "c", "hits": [3]}, "hits[0]"),
        ({"context": "c", "hits": "many"}, "hits"),
        ({"context": "c", "hits": [HIT] * 1001}, "hits"),
        ({"context": "c"}, "hits"),
        *(({"context": bad, "hits": [HIT]}, "context") for bad in ("", "c" * 201, 5, None)),
        *(({"context": "c", "hits": [HIT], "nu": bad}, "nu") for bad in (0, 1, "0.1", np.nan)),
        ([], "body"),
        (b"", "body"),
        (b"\xff{", "body"),
        (b'{"context": "\\ud800", "hits": []}', "body"),
        pytest.param(b"[" * 100_000, "body", id="deep"),
    ],
)
def test_bad_input_names_its_field_and_teaches_nothing(body, field):
    rater = Rater()
    [(status, answer)] = post(body, rater=rater)
    assert status == 400
    assert answer["error"].startswith(f"{field}: ") and len(answer["error"]) < 120
    assert len(rater) == 0


def test_an_oversized_body_is_told_the_limit():
    [(status, answer)] = post(b" " * (2**20 + 1))
    assert status == 413
    assert answer["error"].startswith("body: larger than 1048576 bytes")
