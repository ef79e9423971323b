"""What users install: the wheel, a git URL, the container's files and the systemd unit."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
import yaml

from q2lab import LabServer
from support.lab import need_q2ded
from support.needs import ROOT, need_program
from support.sidecar import BOT_TRACKS, SidecarProcess, wait_for

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The `q2sentry` program of a new environment, made from only what the Dockerfile copies."""
    folder = tmp_path_factory.mktemp("installed")
    source = folder / "source"
    source.mkdir()
    for name in " ".join(re.findall(r"^COPY (?!--)(.+) /src/", DOCKERFILE, re.M)).split():
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, source)
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--outdir", folder, source)
        [package] = folder.glob("*.whl")
    else:
        git = [need_program("git"), "-C", source, "-c", "user.name=t", "-c", "user.email=t@invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    python = folder / "env/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package)
    # The dependencies are borrowed, to save a minute. The checkout is not among them.
    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        patch.chdir(folder)
        assert str(packages) in run(python, "-c", "import q2sentry; print(q2sentry.__file__)")
        yield folder / "env/bin/q2sentry"


def test_installed_it_scans_serves_and_passes_the_health_check(installed, tmp_path):
    assert json.loads(run(installed, "scan", "--json", BOT_TRACKS[0]))["verdict"] == "bot"
    with SidecarProcess(tmp_path / "state", command=[installed]) as sidecar:
        assert "No game server" in sidecar.get("/")
        _, *check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.+)", DOCKERFILE, re.M)[1])
        environment = os.environ | {"Q2SENTRY_STATE_DIR": str(sidecar.state.path)}
        assert run(installed, *check, env=environment) == "ok\n"
    assert subprocess.run([installed, *check, "--http", sidecar.http]).returncode == 1


def test_installed_its_plugin_feeds_it_from_the_real_server(installed, tmp_path):
    with (
        SidecarProcess(tmp_path / "state", command=[installed]) as sidecar,
        LabServer(need_q2ded()) as server,
    ):
        where = ["--game-dir", server.game_dir, "--state-dir", sidecar.state.path]
        library = ["--real-library", server.real_library]
        run(installed, "plugin", "install", *where, *library, "--to", sidecar.listen)
        server.start()
        server.join("somebody")
        wait_for(lambda: server.step() or sidecar.player("somebody"))
        assert "FAIL" not in run(installed, "doctor", *where)


def test_the_container_is_not_root_and_compose_listens_only_on_loopback():
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.M) == ["10001"]
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    assert set(services) == {"q2sentry", "prometheus", "alertmanager", "grafana"}
    for service in services.values():
        assert "127.0.0.1" in str([service.get("command"), service.get("environment")])
        mounted = [volume.partition(":")[0] for volume in service["volumes"]]
        assert all((ROOT / "deploy" / path).is_dir() for path in mounted if path.startswith("."))


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "q2sentry.service"
    text = (ROOT / "deploy/systemd" / unit.name).read_text()
    unit.write_text(text.replace("/opt/q2sentry/bin", sysconfig.get_path("scripts")))
    analyze = need_program("systemd-analyze")
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0
    assert unit.name not in verified.stderr
    run(analyze, "security", "--offline=true", "--threshold=20", unit)
