"""q2pro's one recorder: a case's demo never costs or cuts anybody else's."""

import pytest

from q2sentry.sources.feed import wire
from support.fake_game import frames

# Its content ends like the mark that closes a demo.
MESSAGE, END = b"\x04\x00ab\x00\x00", b"\x00\x00"


class Recorder:
    """Obeys the plugin's queued commands as q2pro does, and takes the admin's."""

    def __init__(self, game, sidecar, folder):
        self.game, self.sidecar, self.folder = game, sidecar, folder
        self.file = None
        self.obeyed = []
        folder.mkdir()

    def type(self, line):
        verb, _, name = line.partition(" ")
        if verb == "mvdrecord" and not self.file:
            self.file = self.folder / (name or "match")
            self.file.write_bytes(b"MVD2")
        elif verb == "mvdstop" and self.file:
            self._write(END)
            self.file = None

    def run(self, *lines, count=1):
        for each in [*lines, *["frame"] * count]:
            for line in self.game.run(each).replace("queued ", "").split("\n"):
                if line.startswith("mvd"):
                    self.obeyed.append(line.split()[0])
                    self.type(line)
            if self.file:
                self._write(MESSAGE)
        self.sidecar.poll()

    def ask(self, case_id, seconds=3):
        self.sidecar.send(wire.RecordDemo(case_id, 99, seconds))
        self.run(count=5)
        answer = self.sidecar.all(wire.Demo)[-1]
        assert answer.case_id == case_id
        return answer.file_name.decode()

    def _write(self, data):
        with self.file.open("ab") as file:
            file.write(data)


@pytest.fixture
def q2pro(start, tmp_path):
    cvars = {"sv_mvd_enable": 1, "sv_mvd_maxmaps": 1, "fs_gamedir": tmp_path}
    game, sidecar = start(cvars=cvars)
    frames(game, sidecar, count=2)
    return Recorder(game, sidecar, tmp_path / "demos")


def test_further_cases_extend_a_demo_and_it_ends_on_time(q2pro):
    assert q2pro.ask(1) == q2pro.ask(2, seconds=5) == "q2sentry-case1-99.mvd2"
    q2pro.run(count=40)
    assert q2pro.file
    q2pro.run(count=10)
    assert q2pro.obeyed == ["mvdrecord", "mvdstop"]
    assert q2pro.ask(3) == "q2sentry-case3-99.mvd2"


@pytest.mark.parametrize("setting", ["sv_mvd_enable 0", "sv_mvd_autorecord 1", "sv_mvd_maxmaps 0"])
def test_nothing_is_recorded_where_it_cannot_be_or_is_not_safe(q2pro, setting):
    q2pro.run(f"set {setting}")
    assert (q2pro.ask(1), q2pro.obeyed) == ("", [])


@pytest.mark.parametrize("frames_before", [0, 1, 2, 20])
def test_the_mods_match_demo_starts_and_goes_on_whenever_the_case_opened(q2pro, frames_before):
    q2pro.sidecar.send(wire.RecordDemo(1, 99, 3))
    q2pro.run(count=frames_before)
    q2pro.run("sv queue 0 mvdrecord", count=50)
    assert q2pro.file.name == "match"
    assert all(file.read_bytes().endswith(END * 2) for file in q2pro.folder.glob("q2sentry*"))
    q2pro.run("sv queue 0 mvdstop")
    assert q2pro.ask(2) == ""


def test_an_admins_demo_is_not_stopped_and_the_recorder_is_theirs_from_then_on(q2pro):
    q2pro.type("mvdrecord final")
    assert q2pro.ask(1) == ""
    q2pro.run(count=50)
    assert q2pro.file.name == "final"
    q2pro.type("mvdstop")
    assert (q2pro.ask(2), q2pro.file) == ("", None)


@pytest.mark.parametrize("frames_before", [0, 12, 25])
def test_a_demo_that_an_admin_began_in_place_of_ours_is_not_stopped(q2pro, frames_before):
    q2pro.ask(1)
    q2pro.run(count=frames_before)
    assert "mvdstop" not in q2pro.obeyed
    q2pro.type("mvdstop")
    q2pro.type("mvdrecord final")
    assert q2pro.ask(2) == ""
    q2pro.run(count=50)
    assert q2pro.file.name == "final"


def test_a_demo_that_began_late_behind_a_wait_is_ended(q2pro):
    q2pro.sidecar.send(wire.RecordDemo(1, 99, 60))
    held_up = frames(q2pro.game, q2pro.sidecar, count=20)
    q2pro.type(held_up.removeprefix("queued").strip())
    assert q2pro.file
    q2pro.run(count=11)
    assert q2pro.file is None
