"""Exports that are too long for one `exec` of q2pro's."""

import io
import subprocess
import sys
import zipfile

import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.moderation.bans import MAX_BANS
from q2sentry.store import ban_files, ban_parts
from support.sidecar import SidecarProcess, q2sentry


def bans(count):
    return [f'addban 10.0.{n // 256}.{n % 256} "{n:0100}"' for n in range(count)]


def as_q2pro_runs(name, read):
    """The bans that it takes under its limits, with 15 KiB of the server's config still to come."""
    waiting, execs, taken = [f"exec {name}"], 0, []
    while waiting:
        line = waiting.pop(0)
        if line.startswith("exec "):
            text, execs = read(line.split()[1]).decode(), execs + 1
            assert len(text) + len("\n".join(waiting)) + (15 << 10) < 64 << 10
            assert execs <= 16
            waiting[:0] = text.splitlines()
        elif line == "wait":
            execs = 0
        elif not line.startswith("//"):
            taken.append(line)
    return taken


def test_the_longest_list_loads_and_a_short_one_stays_whole():
    first, parts = ban_parts.split("\n".join(bans(MAX_BANS)), "my bans; quit")
    assert len(parts) > 16 and next(iter(parts)) == "my_bans__quit.q2sentry-1.cfg"
    files = {"bans.cfg": first, **parts}
    assert as_q2pro_runs("bans.cfg", lambda name: files[name].encode()) == bans(MAX_BANS)
    assert ban_parts.split(short := "\n".join(bans(300)), "bans") == (short, {})


def test_the_command_and_the_route_give_files_that_load_and_import(tmp_path):
    mod, wanted = tmp_path / "mod", bans(1100)
    mod.mkdir()
    (mod / "list.q2sentry-9.cfg").write_text("addban 192.0.2.1")  # From a longer export.
    with SidecarProcess(tmp_path / "state") as sidecar:
        assert sidecar.act("POST", "/v1/bans/import", "\n".join(wanted).encode())[0] == 200
        export = ["bans", "--export", "q2pro", "--state-dir", sidecar.state.path]
        with (mod / "list.cfg").open("w") as output:
            subprocess.run([sys.executable, "-m", "q2sentry", *export], stdout=output, check=True)
        loaded = as_q2pro_runs("list.cfg", lambda name: (mod / name).read_bytes())
        assert sorted(loaded) == sorted(wanted)
        assert not (mod / "list.q2sentry-9.cfg").exists()
        assert "Added 0. 1100 had" in sidecar.cli("bans", "--import", mod / "list.cfg").stdout

        piped = q2sentry(*export, cwd=tmp_path)
        assert f"saved in {tmp_path}" in piped.stderr
        (tmp_path / "bans.cfg").write_text(piped.stdout)
        assert as_q2pro_runs("bans.cfg", lambda name: (tmp_path / name).read_bytes()) == loaded

        archive = zipfile.ZipFile(io.BytesIO(sidecar.get("/v1/bans/export?format=q2pro")))
        assert as_q2pro_runs("bans.cfg", archive.read) == loaded


def test_an_import_reads_every_part_or_says_why_not(tmp_path):
    file = tmp_path / "bans.cfg"
    first, parts = ban_parts.split("\n".join(bans(4000)), file.stem)
    file.write_text(first)
    ban_parts.save(parts, file)
    listed, skipped = ban_files.read(ban_parts.read_whole(file))
    assert (len(listed), skipped) == (4000, [])

    file.write_text(first * 100)
    with pytest.raises(Q2SentryError, match="at most 8 MB"):
        ban_parts.read_whole(file)
    (tmp_path / "bans.q2sentry-2.cfg").unlink()
    with pytest.raises(Q2SentryError, match=r"q2sentry-2\.cfg: No such file"):
        ban_parts.read_whole(file)
