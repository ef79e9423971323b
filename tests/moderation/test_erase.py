"""Erasing one person from all that is stored, and nobody else."""

import gzip
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from q2sentry.moderation.erasure import ERASED, Person, Sighting
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.moderation.targets import Ambiguous
from q2sentry.service.live_erasing import LiveEraser
from q2sentry.sources.feed import wire
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.web.report import render_case
from support.game import KEY, Rig, in_event_loop, person_samples, speeding
from support.remains import holders
from support.sidecar import q2sentry

DATA = Path(__file__).parents[1] / "data"
DAY_S = 86_400
NAME, ALIAS, ADDRESS = "Zaphod'B", "Xylo<b>", "203.0.113.77"
THEIRS = ("Zaphod", "Xylo", ADDRESS)
HOOK = "http://127.0.0.1:9/api/webhooks/1/never-asked"


async def erase(rig, text, everybody=False, lift_ban=False, confirm=True):
    options = {"everybody": everybody, "lift_ban": lift_ban, "confirm": confirm}
    return await LiveEraser(rig.sidecar).erase(text, "admin", **options)


async def visit(rig, game, name, address):
    game.join(5, name, person_samples(), address)
    await rig.run(2)
    game.leave(5)
    await rig.run(1)
    return rig.player(name).id


async def eventful_evening(rig):
    """They leave traces everywhere, and the others play on."""
    game, sidecar = rig.plug_in(), rig.sidecar
    game.join(0, ALIAS, speeding(person_samples()), ADDRESS)
    game.join(1, "other", speeding(person_samples(1)))
    game.join(2, "honest", person_samples(2))
    await rig.run(12)
    game.seats[0].name = NAME.encode()
    game.next_level()
    await rig.run(12)
    who = await sidecar.records.find(rig.player(NAME).id)
    by_hand = await sidecar.accusations.by_hand(rig.player("honest").id, f"helps {NAME}", "Ann")
    await sidecar.accusations.note(by_hand, f"ask {NAME.upper()}.", "Ann")
    await sidecar.watches.add(who, f"{ALIAS} again", "Ann")
    await sidecar.allowlist.add("192.0.2.1", f"reported {NAME}", "Ann")
    await sidecar.save()
    await rig.casework.decide(rig.record(NAME)["case"], "confirmed", "Ann")
    await rig.ban(who.id, reason=f"{NAME} is too fast")
    await rig.run(3)
    return game, who.id


@pytest.mark.parametrize("recording", [True, False])
@in_event_loop
async def test_no_byte_of_them_is_left_and_all_else_still_works(tmp_path, recording):
    async with Rig(tmp_path, discord_webhook=HOOK, record={"enabled": recording}) as rig:
        _, player_id = await eventful_evening(rig)
        await rig.sidecar.recorder.flush()
        files = sorted((tmp_path / "recordings").glob("*"))
        before = [(file.stat().st_mtime_ns, read_recording(file).tracks) for file in files]
        assert len(holders(tmp_path, *THEIRS)) >= 1 + len(files) == 1 + 2 * recording

        done = await erase(rig, NAME.lower(), lift_ban=True)
        assert (done["ids"], done["lifted"], done["kept"]) == ([player_id], [ADDRESS], [])
        assert not holders(tmp_path, *THEIRS) and not rig.banned()
        for file, (written_at, tracks) in zip(files, before, strict=True):
            assert (file.stat().st_mtime_ns, file.stat().st_mode & 0o777) == (written_at, 0o600)
            after = read_recording(file)
            assert [t.name for t in after.tracks] == [ERASED, "other", "honest"]
            same = (
                a.samples.tobytes() == b.samples.tobytes() and np.array_equal(a.ticks, b.ticks)
                for a, b in zip(after.tracks, tracks, strict=True)
            )
            assert all(same) and not after.warnings

        # The game goes on in the same file, and a new replay is cut from the rewritten blocks.
        await rig.run(12)
        case = await rig.sidecar.accusations.by_hand(rig.player("other").id, "look", "Ann")
        [shown] = await rig.casework.exhibits(case)
        assert {actor["name"] for actor in shown["footage"]["actors"]} == {
            "other",
            "honest",
            ERASED,
        }
        assert shown["footage"]["scenes"][0][1] - shown["footage"]["scenes"][0][0] >= 100
        assert sorted((tmp_path / "recordings").glob("*")) == files
        assert not any(read_recording(file).warnings for file in files)
        await rig.restart()
        await rig.run(3)
        assert not holders(tmp_path, *THEIRS)
        assert [(c.name, c.status) for c in rig.cases()][:2] == [
            (ERASED, "confirmed"),
            ("other", "open"),
        ]
        for case in rig.cases():
            assert "Zaphod" not in render_case(case, await rig.casework.exhibits(case))
        assert rig.case(3).reason == f"helps {ERASED}" and rig.sidecar.allowlist.covers("192.0.2.1")
        with pytest.raises(NotFound):
            await erase(rig, NAME)


@in_event_loop
async def test_a_ban_stays_in_force_without_the_name_also_on_the_plugin(tmp_path):
    async def sent():
        game.heard.clear()
        game.tell(wire.BansHeld(bytes(16), bytes(16), 0, False))
        await rig.run(1)
        return b"".join(each[-1] for each in game.heard if isinstance(each, wire.BanListPart))

    async with Rig(tmp_path) as rig:
        game, _ = await eventful_evening(rig)
        assert b"Zaphod" in await sent()
        done = await erase(rig, "case 1")
        assert ADDRESS in done["kept"][0] and "Discord" in str(done["out_of_reach"])
        game = rig.reload(game)
        assert b"(erased) is too fast" in await sent()
        assert not holders(tmp_path, "Zaphod", "Xylo") and list(rig.banned()) == [ADDRESS]
        await rig.restart()
        assert [(b["address"], b["name"]) for b in rig.sidecar.bans.records()] == [(ADDRESS, "")]

        await erase(rig, ADDRESS, lift_ban=True)
        assert not holders(tmp_path, *THEIRS) and not rig.banned()


@in_event_loop
async def test_a_doubt_erases_nobody_and_namesakes_and_housemates_keep_their_records(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        first = await visit(rig, game, "Zaphod", ADDRESS)
        rig.clock.seconds += DAY_S
        await rig.run(1)
        second = await visit(rig, game, "zaphod", ADDRESS)
        namesake = await visit(rig, game, "Zaphod", "100.64.0.1")
        sister = await visit(rig, game, "Trillian", ADDRESS)
        case = await rig.sidecar.accusations.by_hand(sister, "his sister", "Ann")
        await rig.sidecar.audit.note("Ann", "kicked", f"{rig.player('Trillian')}", case_id=case.id)
        for text, refusal, words in [
            ("Zaphod", Ambiguous, "fits 2 people"),
            (ADDRESS, Ambiguous, "fits 2 people"),
            ("T.rillian", Ambiguous, "nobody is called exactly"),
            ("Trill", NotFound, "nothing that is stored"),
            ("arena", NotFound, "nothing that is stored"),
            ("sister", NotFound, "nothing that is stored"),
        ]:
            with pytest.raises(refusal, match=words):
                await erase(rig, text)
        with pytest.raises(Conflict, match=r"This erases 'zaphod', 'Zaphod' .*2 visits.*--yes"):
            await erase(rig, first, confirm=False)
        game.join(0, "Trillian", address=ADDRESS)
        await rig.run(1)
        with pytest.raises(Conflict, match="playing now"):
            await erase(rig, "Trillian")
        assert (await rig.sidecar.history.search("")).total == 4

        done = await erase(rig, first)
        assert done["ids"] == [second, first] and len(done["kept"]) == 3
        left = (await rig.sidecar.history.search("")).visits
        assert {(v.player_id, v.name, v.address) for v in left} == {
            (namesake, "Zaphod", "100.64.0.1"),
            (sister, "Trillian", ADDRESS),
        }
        tracks = [t for f in sorted(tmp_path.rglob("*.q2match")) for t in read_recording(f).tracks]
        names = {first: ERASED, second: ERASED, namesake: "Zaphod", sister: "Trillian"}
        assert {track.visit.visitor: track.name for track in tracks} == names

        await visit(rig, game, "Zaphod", "100.64.0.2")
        assert len((await erase(rig, "Zaphod", everybody=True))["addresses"]) == 2
        assert not holders(tmp_path, "Zaphod", "100.64.0.1", "100.64.0.2")


@pytest.mark.parametrize("banned_by", ["case 1", "Xylo"])
@in_event_loop
async def test_a_ban_under_an_earlier_name_is_theirs(tmp_path, banned_by):
    async with Rig(tmp_path, actions={"speed": "alert" if "case" in banned_by else "show"}) as rig:
        game = rig.plug_in()
        game.join(0, "Xylo", speeding(person_samples()), ADDRESS)
        await rig.run(8)
        game.seats[0].name = b"Zaphod"
        await rig.run(4)
        await rig.ban(banned_by)
        await rig.run(2)
        assert not (await erase(rig, "Zaphod", lift_ban=True))["kept"]
        assert not holders(tmp_path, *THEIRS)


@in_event_loop
async def test_their_exhibit_in_the_case_of_whoever_came_before(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for name in ("first", "Zaphod"):
            game.join(0, name, speeding(person_samples()), ADDRESS)
            await rig.run(12)
            game.leave(0)
            await rig.run(1)
        assert [len(case.player_ids) for case in rig.cases()] == [2]
        await erase(rig, "Zaphod")
        assert not holders(tmp_path, "Zaphod") and rig.case(1).name == "first"


@in_event_loop
async def test_a_finding_without_a_case_and_matches_from_before_a_change_of_folder(tmp_path):
    async with Rig(tmp_path, actions={"speed": "show"}) as rig:
        game = rig.plug_in()
        game.join(0, "Zaphod", speeding(person_samples()), ADDRESS)
        game.join(1, "other", speeding(person_samples(1)))
        await rig.run(12)
    async with Rig(tmp_path, record={"directory": tmp_path / "elsewhere"}) as rig:
        assert (await erase(rig, "Zaphod"))["recordings"] == 1
        assert not holders(tmp_path, *THEIRS) and holders(tmp_path, "other")


@pytest.mark.parametrize("days", [0, 40])
@in_event_loop
async def test_somebody_who_is_only_in_match_files_or_in_a_replay(tmp_path, days):
    async with Rig(tmp_path, retention={"address_days": 0}) as rig:
        game = rig.plug_in()
        game.join(0, "cheat", speeding(person_samples()))
        game.join(1, "Zaphod", person_samples(1))
        await rig.run(12)
        game.seats.clear()
        for _ in range(2):
            rig.clock.seconds += 700 + days * DAY_S
            await rig.run(12)
        await rig.restart()
        await rig.sidecar.purge()
        for file in tmp_path.rglob("*.q2match"):  # As a crash leaves it.
            file.write_bytes(file.read_bytes()[:-20])
        assert holders(tmp_path, "Zaphod")
        await erase(rig, "zaphod")
        assert not holders(tmp_path, "Zaphod") and rig.case(1).name == "cheat"


@pytest.mark.parametrize(
    ("database", "name", "address"),
    [("v2", "speeder", "2001:db8::7"), ("v1", "second", "203.0.113.2")],
)
def test_what_earlier_releases_stored_with_the_sidecar_stopped(tmp_path, database, name, address):
    stored = gzip.decompress((DATA / database / "q2sentry.sqlite.gz").read_bytes())
    (tmp_path / "q2sentry.sqlite").write_bytes(stored)
    (tmp_path / "key").write_text(KEY.hex())
    assert q2sentry("erase", "nobody", "--yes", "--state-dir", tmp_path).returncode == 1
    [copy] = tmp_path.glob("*.schema-*")
    copied_at = copy.stat().st_mtime_ns
    assert copy.name in holders(tmp_path, name, address)

    hashed = hashlib.blake2s(address.encode(), key=KEY, person=b"recorder").hexdigest()[:12]
    (home := tmp_path / "recordings" / "players" / hashed).mkdir(parents=True)
    for file in (DATA / "v2" / "recording").iterdir():
        theirs = file.name.replace("bot", name).replace("_4a3", "_000")
        with gzip.open(home / theirs, "wb") as renamed:
            renamed.write(
                gzip.decompress(file.read_bytes()).replace(b'"bot"', json.dumps(name).encode())
            )

    refused = q2sentry("erase", name, "--state-dir", tmp_path, input="")
    assert refused.returncode == 1 and "--yes" in refused.stderr and address in refused.stderr
    done = q2sentry("erase", name, "--yes", "--lift-ban", "--state-dir", tmp_path)
    assert "Rewrote 2 " in done.stdout and "backups" in done.stdout, done.stderr
    assert not holders(tmp_path, name, address, hashed)
    assert copy.stat().st_mtime_ns == copied_at
    [track] = read_recording(next(tmp_path.rglob("*.csv.gz"))).tracks
    assert (len(track.hits), (track.samples["state"] == 0).sum()) == (7, 684)


@pytest.mark.parametrize(
    ("name", "line", "left"),
    [
        ("case", "case 7 on 'case': a Case", "case 7 on '(erased)': a (erased)"),
        ("7", "case 7 on '7': for 7 days", "case 7 on '(erased)': for 7 days"),
        ("bob", "'bobby' for good: bob_vs_ann", "'bobby' for good: (erased)_vs_ann"),
        ("a'\\\"", f"{'a' + chr(39) + chr(92) + chr(34)!r} for good", "'(erased)' for good"),
        ("erased", "'erased': was erased", "'(erased)': was (erased)"),
        (".*", "'x' from 1.2.3.4: 11.2.3.4 1.2.3.45", "'x' from (erased): 11.2.3.4 1.2.3.45"),
    ],
)
def test_a_name_like_our_own_words_spoils_no_line(name, line, left):
    assert Person([Sighting("0123456789", name, "1.2.3.4", 0, 0)]).out_of_line(line) == left
