"""A detector that fails, a model that is damaged, and saved state that is."""

import json
import signal
import sys
from dataclasses import replace

import pytest

from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.aim.model_file import encode_aim_model, parse_aim_model
from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.movement import MovementDetector
from q2sentry.detectors.protocol import DetectorConfig
from q2sentry.detectors.registry import build_detectors
from q2sentry.detectors.speed import SpeedDetector
from q2sentry.engine.records import verdicts
from q2sentry.evidence.parts import Evidence
from q2sentry.scan.playthrough import Playthrough
from q2sentry.store.models import model_loader, shipped_file
from q2sentry.store.packing import pack, unpack
from q2sentry.web.report import render_case
from support.detectors import scan_here
from support.game import SPEEDING, Rig, bot_samples, in_event_loop, person_samples, speeding
from support.sidecar import BOT_TRACKS, SidecarProcess, q2sentry, wait_for
from support.tracks import bot, trusting_model


def broken(*_):
    raise ZeroDivisionError("203.0.113.1")


def broken_when_read(*_):
    return Evidence((broken() for _ in range(1)), broken)


def expecting_faults(folder):
    rig = Rig(folder)
    rig.expects_faults = True
    return rig


def states(rig, name):
    return {name: each["state"] for name, each in rig.record(name)["examined"].items()}


@pytest.mark.parametrize("kind", [MovementDetector, HitDetector])
@pytest.mark.parametrize(
    "method", ["observe", "claims", "examine", "evidence", "late", "record", "save", "open"]
)
@in_event_loop
async def test_wherever_one_fails_the_others_findings_are_kept(tmp_path, monkeypatch, kind, method):
    async with expecting_faults(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "regular")
        await rig.run(1)
        fields = rig.record("regular").keys()
        if method in ("save", "open"):
            monkeypatch.setattr(rig.engine.detectors[kind.name]._upkeep, method, broken)
        elif method == "late":
            monkeypatch.setattr(kind, "evidence", broken_when_read)
        else:
            monkeypatch.setattr(kind, method, broken)
        plugin.join(0, "regular")
        plugin.join(1, "speeder", SPEEDING)
        await rig.run(6)
        await rig.sidecar.save()
        assert rig.record("speeder").keys() == fields
        assert f"{kind.name!r} has failed (ZeroDivisionError" in rig.sidecar.faults()["detectors"]
        [problem] = [each for each in rig.sidecar.status()["problems"] if "has failed" in each]
        assert "203.0.113.1" not in problem

        await rig.restart(crash=True)
        [case] = rig.cases()
        assert (case.detector, states(rig, "speeder")["speed"]) == ("speed", "found")
        assert rig.player("speeder").standing
        assert "as fast as the server" in render_case(case, await rig.casework.exhibits(case))


def test_a_real_sidecar_shows_it_wherever_an_admin_looks(tmp_path):
    with_a_bug = (
        "from q2sentry.detectors.sight import SightDetector; from q2sentry.cli import main;"
        "SightDetector.observe = lambda *_: 1 / 0; main()"
    )
    sidecar = SidecarProcess(tmp_path / "state", command=[sys.executable, "-c", with_a_bug])
    try:
        sidecar.start().cli("replay", BOT_TRACKS[0], "--speed", 0)
        said = "has failed (ZeroDivisionError in observe)"
        assert wait_for(lambda: sidecar.get("/v1/cases")["cases"])[0]["kind"] == "movement"
        assert said in sidecar.read("/")[1] and said in sidecar.cli("status").stdout
        assert sidecar.metric("q2sentry_degraded", part="detectors") == 1
        doctor = q2sentry("doctor", "--state-dir", sidecar.state.path)
        assert (doctor.returncode, said in " ".join(doctor.stdout.split())) == (1, True)
        assert "failure 1 of the detector 'sight'" in sidecar.log
    finally:
        sidecar.stop()


@in_event_loop
async def test_it_clears_nobody_whose_play_it_missed_even_after_a_restart(tmp_path, monkeypatch):
    trusting_model(tmp_path)
    async with expecting_faults(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "missed", person_samples())
        with monkeypatch.context() as patch:
            patch.setattr(MovementDetector, "observe", broken)
            await rig.run(1)
        plugin.join(1, "seen", person_samples())
        await rig.run(150)
        for _ in range(2):
            for name, state, verdict in (
                ("missed", "undecided", "undecided"),
                ("seen", "clear", "human"),
            ):
                assert (states(rig, name)["movement"], states(rig, name)["loop"]) == (state, state)
                assert rig.record(name)["verdict"] == verdict
                assert verdicts(rig.engine, [rig.player(name)]) == [verdict]
            await rig.restart()


@in_event_loop
async def test_its_own_finding_does_not_lapse_because_it_failed(tmp_path, monkeypatch):
    async with expecting_faults(tmp_path) as rig:
        rig.plug_in().join(0, "speeder", SPEEDING)
        await rig.run(6)
        for method in ("observe", "claims"):
            monkeypatch.setattr(SpeedDetector, method, broken)
        await rig.run(1)
        assert [finding.detector for finding in rig.player("speeder").standing] == ["speed"]


@in_event_loop
async def test_a_row_that_it_failed_to_clear_accuses_nobody(tmp_path, monkeypatch):
    async with expecting_faults(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "family", SPEEDING)
        await rig.run(6)
        monkeypatch.setattr(rig.engine.detectors["speed"]._upkeep, "resume", broken)
        plugin.join(0, "family")
        await rig.run(1)
        assert not rig.player("family").standing
        await rig.restart()
        assert not rig.player("family").standing


def test_scan_reports_it_and_keeps_the_other_findings(monkeypatch, capsys):
    monkeypatch.setattr(SpeedDetector, "observe", broken)
    assert scan_here(BOT_TRACKS[0], "--json") == 1
    said = capsys.readouterr()
    record = json.loads(said.out)
    assert (record["verdict"], record["examined"]["speed"]["state"]) == ("bot", "undecided")
    assert "the detector 'speed' has failed" in said.err


def test_training_never_measures_with_a_detector_that_failed(monkeypatch):
    monkeypatch.setattr(SpeedDetector, "observe", broken)
    with pytest.raises(ZeroDivisionError):
        Playthrough(build_detectors(DetectorConfig(model_loader())), 1).play([bot()])


@in_event_loop
async def test_damage_costs_one_detectors_state_for_one_player(tmp_path, caplog):
    def damage(database):
        where = (rig.player("one").id,)
        [details] = database.execute("SELECT details FROM players WHERE id = ?", where).fetchone()
        saved = json.loads(unpack(details))
        saved["detectors"]["speed"] = dict.fromkeys(saved["detectors"]["speed"], "damaged")
        packed = pack(json.dumps(saved).encode())
        database.execute("UPDATE players SET details = ? WHERE id = ?", (packed, *where))
        ruin = "UPDATE history SET chunk = x'00' WHERE player_id = ? AND since = 0"
        database.execute(ruin, (rig.player("two").id,))

    def standing():
        return [{each.detector for each in rig.player(name).standing} for name in ("one", "two")]

    async with Rig(tmp_path) as rig:
        plugin = rig.plug_in()
        for slot, name in enumerate(("one", "two")):
            plugin.join(slot, name, speeding(bot_samples()[600:]))
        for _ in range(2):
            await rig.run(20)
            await rig.sidecar.save()
        assert standing() == [{"speed", "second_opinion"}] * 2
        await rig.sidecar.database.write(damage)
        await rig.restart(crash=True)
        assert standing() == [{"second_opinion"}, {"speed"}]
        assert caplog.text.count("starts afresh") == 2

        await rig.run(10)
        window_s = rig.record("two")["window_s"]
        await rig.restart()  # The damaged chunks must not spoil the new window.
        assert 0 < rig.record("two")["window_s"] == window_s
        assert caplog.text.count("starts afresh") == 2


def aim_model(name):
    return encode_aim_model(replace(parse_aim_model(shipped_file("aim").read_bytes()), name=name))


@in_event_loop
async def test_a_damaged_aim_model_is_a_problem_until_a_sound_one_is_swapped_in(tmp_path):
    file = tmp_path / "aim.npz"
    file.write_bytes(aim_model("mine")[:5000])
    async with Rig(tmp_path) as rig:
        detector, sidecar = rig.engine.detector(AimDetector), rig.sidecar
        shipped = detector.model.name
        assert "using the shipped aim model" in sidecar.faults()["model"]
        for content, name, problem in (
            (aim_model("mine"), "mine", False),
            (b"cut short", "mine", True),
            (None, shipped, False),
        ):
            file.write_bytes(content) if content else file.unlink()
            await sidecar.models.reload_if_changed()
            assert (detector.model.name, bool(sidecar.faults()["model"])) == (name, problem)


def test_the_route_and_sighup_reload_the_aim_model_too(tmp_path):
    with SidecarProcess(tmp_path / "state") as sidecar:
        (sidecar.state.path / "aim.npz").write_bytes(b"cut short")
        status, answer = sidecar.act("POST", "/v1/model/reload")
        assert (status, "aim.npz" in answer["error"]) == (400, True)
        assert sidecar.metric("q2sentry_degraded", part="model") == 1
        (sidecar.state.path / "aim.npz").write_bytes(aim_model("mine"))
        sidecar.process.send_signal(signal.SIGHUP)

        def swaps():
            entries = sidecar.act("GET", "/v1/audit")[1]["audit"]
            return [each["detail"] for each in entries if each["actor"] == "SIGHUP"]

        wait_for(lambda: any(each.startswith("aim: ") and " to mine" in each for each in swaps()))
        assert sidecar.metric("q2sentry_degraded", part="model") == 0
