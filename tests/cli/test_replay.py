import csv
import json

from support.sidecar import BOT_TRACKS, SidecarProcess, q2sentry, wait_for
from support.walls import ROOM, demo, following

SHARED_FIELDS = ("verdict", "reason", "live_s", "flagged_at_s")


def scanned_and_replayed(files, tmp_path):
    scanned = [json.loads(line) for line in q2sentry("scan", "--json", *files).stdout.splitlines()]
    with SidecarProcess(tmp_path / "state") as sidecar:
        done = sidecar.cli("replay", *files, "--speed", 0)
        assert done.returncode == 0, done.stderr
        assert sidecar.metric("q2sentry_datagrams_dropped_total") == 0
        replayed = sidecar.players()
    assert len(scanned) == len(replayed) > 0
    for offline, live in zip(scanned, replayed, strict=True):
        assert offline["name"] == live["name"]
        assert [offline[field] for field in SHARED_FIELDS] == [
            live[field] for field in SHARED_FIELDS
        ]
        assert abs((offline["score"] or 0) - (live["score"] or 0)) < 1e-2
    return replayed


def test_replayed_bots_are_flagged_as_scan_flags_them(tmp_path):
    assert [player["verdict"] for player in scanned_and_replayed(BOT_TRACKS, tmp_path)] == [
        "bot"
    ] * 3


def test_with_maps_a_demo_is_examined_for_sight_and_its_replay_has_walls(tmp_path):
    file, maps = tmp_path / "a/b/c/d/e/wall.mvd2", tmp_path / "elsewhere"
    file.parent.mkdir(parents=True)
    file.write_bytes(demo(following))
    maps.mkdir()
    (maps / "arena.bsp").write_bytes(ROOM)
    with SidecarProcess(tmp_path / "state", config='actions = { sight = "alert" }') as sidecar:
        assert "--maps" in sidecar.cli("replay", file, "--speed", 0, "--name", "bare").stderr
        done = sidecar.cli("replay", file, "--speed", 0, "--maps", maps)
        assert (done.returncode, done.stderr) == (0, "")
        (maps / "arena.bsp").unlink()
        [case] = wait_for(lambda: sidecar.get("/v1/cases")["cases"])
        assert (case["server"], case["detector"]) == ("replay", "sight")
        assert '"mesh_key"' in sidecar.get(f"/cases/{case['id']}")
        assert '"mesh"' not in json.dumps(sidecar.get(f"/v1/cases/{case['id']}"))


def test_a_part_of_the_corpus_over_udp_flags_the_bots_and_no_person(shared, tmp_path):
    with (shared / "corpus/index.csv").open() as index:
        rows = list(csv.DictReader(index))
    people = [row for row in rows if row["label"] == "human"][::4]
    bots = [row for row in rows if row["label"] == "bot" and "stuck" not in row["note"]][::24]
    players = scanned_and_replayed([shared / "corpus" / r["file"] for r in people + bots], tmp_path)
    flagged = [player["flagged_at_s"] is not None for player in players]
    assert flagged == [False] * len(people) + [True] * len(bots)


def test_a_bad_file_is_named_and_the_rest_are_sent(tmp_path):
    (tmp_path / "empty.csv").touch()
    with SidecarProcess(tmp_path / "state") as sidecar:
        done = sidecar.cli("replay", tmp_path / "empty.csv", BOT_TRACKS[0], "--speed", 0)
        assert (done.returncode, len(sidecar.players())) == (1, 1)
        assert "empty.csv" in done.stderr


def test_with_the_wrong_key_both_ends_say_so(tmp_path):
    (tmp_path / "key").write_text("ab" * 32)
    with SidecarProcess(tmp_path / "state") as sidecar:
        done = q2sentry("replay", BOT_TRACKS[0], "--to", sidecar.listen, "--state-dir", tmp_path)
        assert done.returncode == 1
        assert "key" in done.stderr
        assert sidecar.metric("q2sentry_datagrams_dropped_total", reason="forged") > 0
        assert sidecar.log.count("wrong key") == 1
