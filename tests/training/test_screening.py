"""Training on a sidecar's own recordings, which mix everybody."""

import gzip
import re
from dataclasses import replace

import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.engine import Finding
from q2sentry.events import Visit
from q2sentry.moderation.case import Case
from q2sentry.scan.judging import Scanner
from q2sentry.settings import load_settings
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.recordings.file_names import name_for_match
from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.store import cases
from q2sentry.store.database import _open
from q2sentry.store.models import choose_models, load_model
from q2sentry.store.offline import read_cases
from q2sentry.training.data.listing import list_sources
from q2sentry.training.data.screening import Screen
from support.matches import MATCH, duel, write_match
from support.tracks import DATA, bot, part, simulated_person


@pytest.fixture
def state(tmp_path):
    (state := StateDir(tmp_path / "state")).recordings.mkdir(parents=True)
    return state


def player(name, letter, play=None, **more):
    track = play or simulated_person(30, ord(letter))
    return replace(track, name=name, visit=Visit(letter * 10, 1), **more)


def record(state, game, *players):
    match = MATCH._replace(game=game, started_at=MATCH.started_at + 1000 * game)
    tracks = []
    for slot, track in enumerate(players):
        samples = track.samples.copy()
        samples["connection"] = slot + 1
        tracks.append(replace(track, samples=samples, slot=slot, connection=slot + 1, match=match))
    return write_match(state.recordings / name_for_match(match, match.started_at, 0), tracks)


def open_case(state, name, letter, status, detector="movement", connection=(0, 0)):
    """The connection stays open, as a running sidecar's would."""
    database, _ = _open(state.database_file)
    number, id_ = ord(letter), letter * 10
    kind = "movement" if detector in ("movement", "loop") else "aim"
    finding = Finding(id_, id_, connection, True, detector, kind, "", "", 1, 1, (), ())
    case = Case(number, id_, "", 0, name, "", kind, "", 0, status, detector=detector)
    with database:
        cases.save(database, replace(case, findings=(finding,)), ())
    return database


def read(state, *leave_out, human=True, bots=False):
    scanner = Scanner(choose_models(load_settings(), None, None), MapSearch())
    listed = list_sources(None, [state.recordings] * human, [state.recordings] * bots)
    return Screen(scanner, state, leave_out, keep_suspects=False).read(listed)


def names(entries):
    return sorted(entry.track.name + " (bot)" * entry.is_bot for entry in entries)


def test_only_the_unsuspected_are_people_and_the_rest_are_named(state, capsys):
    robot = part(bot(), 0, 60)
    record(state, 1, player("Ann", "a"), player("robot", "b", robot), player("Open", "c"))
    record(state, 2, player("ROBOT", "d"), player("own", "e", server_bot=True), player("Eve", "f"))
    record(state, 3, *duel())  # The visitors a and b again, where a snaps.
    record(state, 4, player("Regular", "1", robot), player("Gone", "2"), player("Odd", "3", robot))
    record(state, 5, player("Regular", "4", robot))
    running = open_case(state, "Open", "c", "open", "speed")
    open_case(state, "Regular", "1", "dismissed").close()
    open_case(state, "Odd", "3", "dismissed", "sight").close()
    open_case(state, "Gone", "9", "confirmed", "aim").close()

    assert names(read(state)) == ["Eve", "Regular"]
    running.close()
    assert dict(re.findall(r"Left out .* \((.).*\): (.*)\.", capsys.readouterr().out)) == {
        "a": "a finding on aim",
        "b": "a finding on movement",
        "c": "case 99 is open",
        "d": "played under a name of bbbbbbbbbb",
        "e": "the server's own bot",
        "2": "played under a name of 9999999999",
        "3": "a finding on movement",
        "4": "a finding on movement",
    }


def test_bots_are_the_servers_own_and_confirmed_connections(state):
    everybody = [player(name, name[0]) for name in ("ann", "bad", "cheat", "droid")]
    record(state, 1, *everybody[:3], replace(everybody[3], server_bot=True))
    record(state, 2, player("housemate", "b"))
    open_case(state, "bad", "b", "confirmed", connection=(1, 2)).close()
    open_case(state, "cheat", "c", "confirmed", "loop", connection=(1, 3)).close()

    assert names(read(state, human=False, bots=True)) == ["bad (bot)", "droid (bot)"]
    assert names(read(state, bots=True)) == ["ann", "bad (bot)", "droid (bot)"]


def test_the_admin_leaves_out_more(state):
    record(state, 1, player("Ann", "a"), player("[AQ]Bo", "b"), player("Cy", "c"))
    assert names(read(state, "[aq]bo", "c" * 10)) == ["Ann"]
    with pytest.raises(Q2SentryError, match="--leave-out An: nobody"):
        read(state, "An")


def test_one_person_is_one_group_across_ids_names_and_releases(state):
    record(state, 1, player("Ann", "a"), player("Bo", "b"))
    record(state, 2, player("Annie", "a"))
    old = "20260101-120000_{}-1v1_{}.csv.gz".format
    for file, track in {
        f"players/h1/{old('annie', 'c' * 10)}": simulated_person(30),
        f"players/h2/{old('Cy', 'd' * 10)}": simulated_person(30),
        f"players/h3/{old('robot', 'e' * 10)}": part(bot(), 0, 60),
        f"server-bots/g1/{old('own', 'f' * 10)}": part(bot(), 0, 60),
    }.items():
        write_track(state.recordings / file, track)

    groups = [entry.group for entry in read(state, bots=True)]

    assert {group: groups.count(group) for group in groups} == {
        "human/aaaaaaaaaa": 3,
        "human/bbbbbbbbbb": 1,
        "human/dddddddddd": 1,
        "bot/g1": 1,
    }


def test_hits_keep_their_commands_and_old_play_is_not_held(state, monkeypatch):
    monkeypatch.setattr("q2sentry.training.data.screening._MOST_TICKS_A_NAME", 100)
    for game in (1, 2, 3):
        record(state, game, *duel(10, names=("snapper", "runner")))
    open_case(state, "snapper", "a", "dismissed", "aim").close()
    entries = read(state)
    [latest] = [entry for entry in entries if entry.track.name == "runner"]
    assert "0000000000000003" in latest.recording
    hits = [each.hit for entry in entries for each in entry.track.hits]
    assert hits and all(len(hit.commands) for hit in hits)
    assert not any(len(entry.track.commands) for entry in entries)


def test_cases_of_an_earlier_release_are_read_and_a_damaged_database_is_refused(state):
    stored = gzip.decompress((DATA / "v1" / "aim-cases.sqlite.gz").read_bytes())
    state.database_file.write_bytes(stored)
    assert read_cases(state.database_file)
    assert state.database_file.read_bytes() == stored
    record(state, 1, player("Ann", "a"))
    state.database_file.write_bytes(b"damaged" * 1000)
    with pytest.raises(Q2SentryError, match="cannot read the cases in"):
        read(state)


def test_train_leaves_out_whom_evaluate_names(run, state, tmp_path):
    ann, robot = player("Ann", "a", simulated_person(130)), player("robot", "b", part(bot(), 0, 60))
    record(state, 1, ann, robot)
    common = "--human", state.recordings, "--state-dir", state.path
    said = run("evaluate", *common, "--model", "paper", "--out", tmp_path).stdout
    assert "flags 1 of 2 people" in said and re.search("Findings on movement: .*robot", said)
    assert "Left out robot" in run("train", *common).stdout
    assert load_model(state.model_file).about["people"] == load_model().about["people"] + 1
