"""The readers against demos that real engines wrote, and tracks from another parser."""

import csv
import gzip
import re
from collections import Counter
from functools import cache

import numpy as np

from q2sentry.base.csv_files import read_table
from q2sentry.base.text import display_name
from q2sentry.events import State
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.reading import read_recording

read = cache(read_recording)


def assert_same_play(track, expected, first_tick=0):
    _, ours, theirs = np.intersect1d(track.ticks + first_tick, expected.ticks, return_indices=True)
    ours, theirs = track.samples[ours], expected.samples[theirs]
    both = (ours["state"] == State.PLAYING) & (theirs["state"] == State.PLAYING)
    ours, theirs = ours[both], theirs[both]

    for samples in (track.samples, expected.samples):
        assert both.sum() >= 0.98 * (samples["state"] == State.PLAYING).sum(), expected.name
    fields = ["x", "y", "z", "flags"]
    assert ours[fields].tolist() == theirs[fields].tolist(), expected.name
    assert np.abs((ours["yaw"] - theirs["yaw"] + 180) % 360 - 180).max() < 1.41, expected.name
    assert track.caveat is None


def test_every_quake_2_human_track_is_reproduced(shared):
    with (shared / "corpus/index.csv").open() as index:
        rows = [
            row for row in csv.DictReader(index) if (row["label"], row["game"]) == ("human", "q2")
        ]

    assert len(rows) >= 43
    for row in rows:
        recording = read(shared / "demos" / row["recording"])
        (track,) = (
            track
            for track in recording.tracks
            if track.slot == int(row["slot"])
            and (not track.level or f"-L{track.level}__" in row["file"])
        )
        assert_same_play(track, read(shared / "corpus" / row["file"]).tracks[0])
        assert recording.warnings == []


def test_serverrecord_gives_the_bots_true_tracks(shared):
    demos = sorted((shared / "demos/serverrecord").glob("*.dm2"))

    assert [len(read(demo).tracks) for demo in demos] == [4, 4]
    for demo in demos:
        for track in read(demo).tracks:
            (expected,) = read(demo.with_name(f"{demo.stem}__{track.slot + 1}.csv.gz")).tracks
            assert_same_play(track, expected, expected.ticks[0])


def test_a_duel_opponent_and_a_chase_view_are_not_judged_but_the_chased_bot_is(shared):
    opponent, _ = read(shared / "demos/opentdm_duel_q2rdm2_2022-03-02.dm2").tracks
    chaser, chased = read(shared / "demos/3zb2_city3.dm2").tracks

    assert "seen only in part" in opponent.caveat
    assert chased.caveat is None
    assert (chaser.samples["state"] == State.PLAYING).mean() < 0.05


def test_the_corpus_comes_through_sample_for_sample(shared):
    found = find_recordings([shared / "corpus"])

    assert {file.parent.name for file in found.files} == {"bot", "human"}
    assert len(found.files) == len((shared / "corpus/index.csv").read_text().splitlines()) - 1
    for file in found.files[::-7]:
        with gzip.open(file, "rt") as stream:
            expected = np.loadtxt(stream, np.float32, delimiter=",", skiprows=1, usecols=1)
        assert np.array_equal(read_recording(file).tracks[0].samples["x"], expected), file


def test_an_old_protocol_is_read(shared):
    (track,) = read(shared / "awkward/baseq2_demo_protocol31.dm2").tracks

    assert (track.samples["state"] == State.PLAYING).sum() == 572
    assert (len(track.shots), len(track.hits)) == (101, 0)  # Monsters are no players.


def test_all_that_follows_a_missing_frame_is_read(shared):
    recording = read(shared / "awkward/bots_missing_frame.dm2")

    assert (len(recording.tracks), max(len(each.ticks) for each in recording.tracks)) == (15, 1433)
    assert ["lacks 1 frame" in line for line in recording.warnings] == [True]


def test_staged_shots_and_hits_are_the_servers_own(shared):
    truth, hits = (
        [row for _, row in read_table(shared / "staged" / name, ["file"])]
        for name in ("truth.csv", "hits.csv")
    )

    assert len(truth) == 18
    for player in truth:
        tracks = read(shared / "staged" / player["file"]).tracks
        (track,) = (each for each in tracks if each.slot == int(player["slot"]))
        true = {
            (round(float(hit["t"]) * 10), int(hit["victim"]), hit["weapon"])
            for hit in hits
            if (hit["file"], hit["attacker"]) == (player["file"], player["slot"])
        }
        assert len(true ^ {(hit.tick, hit.victim, hit.weapon) for _, hit in track.hits}) <= 1
        assert sum(shot.count for shot in track.shots) == int(player["shots"])
        assert (track.map_name, track.map_checksum, track.team) == ("q2dm1", 80717714, "")


def test_actions_hits_agree_with_what_it_told_the_shooters(shared):
    demo = shared / "demos/action_teamplay_asylum_2022-03-17.mvd2.gz"
    tracks = read(demo).tracks
    slots = {track.name: track.slot for track in tracks}
    data, at, told = gzip.decompress(demo.read_bytes()), 4, set()
    for tick in range(len(tracks[0].frame_ticks)):
        start, at = at + 2, at + 2 + int.from_bytes(data[at : at + 2], "little")
        for slot, name in re.findall(rb"(?s)(.)\n.You hit ([^\0]*?) in the", data[start:at]):
            told.add((slot[0], tick, slots.get(display_name(name))))

    found = {(each.slot, hit.tick, hit.victim) for each in tracks for _, hit in each.hits}
    assert len(told) == 331
    assert len(told & found) > 0.9 * len(told)
    assert list(Counter(track.team for track in tracks).values()) == [5, 5, 5]
