import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.model_format import MAX_BYTES
from q2sentry.detectors.movement.model_file import parse_model
from q2sentry.store.models import load_model, model_loader, read_model, save_model, shipped_file
from support.tracks import DATA, bot, judge_tracks, part, standing

TINY = DATA / "v1" / "model.npz"


def altered(path, metadata=None, source=TINY, **arrays):
    with np.load(source) as archive:
        members = dict(archive)
    described = json.loads(members["metadata"].tobytes())
    text = json.dumps(metadata(described) if metadata else described)
    members["metadata"] = np.frombuffer(text.encode(), np.uint8)
    members |= {name: change(members[name]) for name, change in arrays.items()}
    np.savez(path, **{name: array for name, array in members.items() if array is not None})
    return path


def test_a_version_1_model_still_gives_its_scores():
    model = load_model(TINY)
    tracks = [part(bot(family), 0, 120) for family in ("eraser", "gladiator", "jabot")]
    judge = judge_tracks(model, [*tracks, standing(60)])
    assert model.identity == "tiny-5ed90758"
    scores = [judge.verdict(row).score for row in range(4)]
    assert scores == pytest.approx([3.348, 4.423, 4.182, None], abs=0.02)


def test_saving_is_repeatable_and_leaves_no_draft(tmp_path):
    for name in ("a.npz", "b.npz"):
        save_model(*read_model(TINY), tmp_path / "new" / name)
    first, second = sorted((tmp_path / "new").iterdir())
    assert first.read_bytes() == second.read_bytes()
    assert load_model(str(first)).identity == load_model(TINY).identity


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.npz").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(Q2SentryError, match="No space left"):
        save_model(*read_model(TINY), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_the_shipped_paper_model_is_as_published():
    model = load_model("paper")
    assert model.arrays["mean"].shape == (201,)
    assert (model.neighbours, model.arrays["axes"].shape[1]) == (5, 5)
    assert not model.arrays["direction"].any()
    assert load_model().identity == load_model("default").identity != model.identity


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"metadata": lambda m: {"format": 2}}, "format 2, newer"),
        ({"metadata": lambda m: []}, "damaged"),
        ({"metadata": lambda m: m | {"gamma": float("nan")}}, "gamma"),
        ({"metadata": lambda m: m | {"humans": 10**6}}, "people and bots"),
        ({"metadata": lambda m: m | {"neighbours": "5"}}, "neighbours"),
        ({"metadata": lambda m: m | {"name": "a\nb"}}, "name"),
        ({"metadata": lambda m: m | {"histograms": ["shoe_size"]}}, "shoe_size"),
        ({"metadata": lambda m: m | {"rules": m["rules"] | {"confirmations": 0}}}, "confirmations"),
        ({"weights": lambda a: None}, "no weights"),
        ({"weights": lambda a: a[1:]}, "wrong shape"),
        ({"weights": lambda a: a * np.nan}, "absurd"),
        ({"weights": lambda a: a.astype(object)}, "wrong type"),
        ({"points": lambda a: a * 0 + 2000}, "too far out"),
        ({"example_group": lambda a: a[1:]}, "wrong shape"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(tmp_path, changes, complaint):
    with pytest.raises(Q2SentryError, match=complaint):
        load_model(altered(tmp_path / "x.npz", **changes))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"metadata": lambda m: m | {"opinion": None}}, "half of its second opinion"),
        ({"metadata": lambda m: m | {"opinion": {"flag_at": 0, "human_at": 1}}}, "everybody"),
        ({"metadata": lambda m: m | {"short_margin": -1}}, "short_margin"),
        ({"net_scales": lambda a: None}, "no net_scales"),
        ({"net_first": lambda a: a[1:]}, "wrong shape"),
        ({"net_first": lambda a: a * 2}, "absurd"),
    ],
)
def test_a_bad_second_opinion_is_refused(tmp_path, changes, complaint):
    with pytest.raises(Q2SentryError, match=complaint):
        load_model(altered(tmp_path / "x.npz", source=shipped_file("movement"), **changes))


def test_sizes_are_checked_before_anything_is_allocated(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.npy", bytes(MAX_BYTES + 1), compresslevel=1)
    with pytest.raises(Q2SentryError, match="unpacks to more"):
        load_model(tmp_path / "big.npz")
    header = io.BytesIO()
    claim = {"descr": "|u1", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "boast.npz", "w") as archive:
        archive.writestr("metadata.npy", header.getvalue())
    with pytest.raises(Q2SentryError, match="damaged"):
        load_model(tmp_path / "boast.npz")


@pytest.mark.parametrize(("name", "cause"), [("absent.npz", "No such file"), (".", "not a file")])
def test_an_unreadable_path_is_named(tmp_path, name, cause):
    with pytest.raises(Q2SentryError, match=cause):
        load_model(tmp_path / name)


@given(data=st.data())
def test_random_damage_is_refused_or_harmless(tmp_path_factory, data):
    content, path = bytearray(TINY.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.npz"
    # The archive's directory is at the end.
    places = st.integers(0, len(content) - 1) | st.integers(len(content) - 900, len(content) - 1)
    content[data.draw(places)] = data.draw(st.integers(0, 255))
    path.write_bytes(content[: data.draw(st.none() | places)])
    try:
        identity = load_model(path).identity
    except Q2SentryError as error:
        assert str(path) in str(error)
    else:
        assert identity == load_model(TINY).identity


def test_the_loader_prefers_a_given_model_to_the_shipped_one():
    assert model_loader()("movement", parse_model).identity == load_model().identity
    assert model_loader(movement="given")("movement", parse_model) == "given"
