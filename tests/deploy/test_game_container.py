"""`plugin build` and deploy/game, as far as they can be run without containers."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
import yaml

from q2lab import LabServer
from q2sentry.base.addresses import Endpoint
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.events import Heartbeat
from q2sentry.install import save_plugin
from q2sentry.install.libraries import architecture, is_plugin
from support.lab import built_plugin, need_q2ded
from support.mock_sidecar import MockSidecar
from support.needs import ROOT, need_program

DOCKERFILE = (ROOT / "deploy/game/Dockerfile").read_text()
COMPOSE = yaml.safe_load((ROOT / "deploy/game/compose.yaml").read_text())
GAME, KEY, SIDECAR = (COMPOSE["services"][name] for name in ("game", "key", "q2sentry"))


def test_the_plugin_asks_for_nothing_that_ubuntu_18_04_lacks():
    command = [need_program("readelf"), "--wide", "--dynamic", "--dyn-syms", "-V", built_plugin()]
    listing = subprocess.check_output(command, text=True)
    versions = {tuple(map(int, v.split("."))) for v in re.findall(r"GLIBC_([\d.]+)", listing)}
    assert max(versions) <= (2, 17)  # It has 2.27.
    assert "GLIBC_ABI" not in listing
    # An old loader looks for a versioned function only in the library that had it at linking.
    assert not re.findall(r"UND (?:dl|pthread_)\w+@", listing)
    assert {"libdl.so.2", "libpthread.so.0", "libm.so.6"} <= set(
        re.findall(r"\[(lib.+)\]", listing)
    )


def test_building_replaces_only_a_plugin_and_goes_by_the_name(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    (file := tmp_path / "gamex86.dll").write_bytes(b"the mod")
    with pytest.raises(Q2SentryError, match="exists and is not the plugin"):
        save_plugin(file)
    assert file.read_bytes() == b"the mod"
    need_program("i686-w64-mingw32-gcc")
    shutil.copy(built_plugin(), file)
    save_plugin(file)
    assert is_plugin(file) and architecture(file, windows=True).bits == 32
    assert list(tmp_path.iterdir()) == [file]


def test_the_recipes_steps_give_a_server_that_is_watched(tmp_path):
    state = StateDir(tmp_path / "state")
    with LabServer(need_q2ded()) as server:
        (volume := server.home / "volume").mkdir()
        places = {"/out": server.game_dir, "/run/q2sentry": volume, "/var/lib/q2sentry": state.path}

        def here(text):
            return re.sub("|".join(places), lambda found: str(places[found[0]]), text)

        subprocess.run([sys.executable, *map(here, KEY["entrypoint"][1:])], check=True)
        [kept] = re.findall(r"^COPY --from=game \S+ (\S+)", DOCKERFILE, re.M)
        shutil.copy(server.real_library, here(kept).replace("${LIBRARY}", "game.so"))
        [step] = re.findall(r"^RUN (q2sentry (?:.*\\\n)*.*)", DOCKERFILE, re.M)
        with MockSidecar(state.key()) as sidecar:
            path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
            arguments = {"LIBRARY": "game.so", "SIDECAR": sidecar.address, "PATH": path}
            subprocess.run(["sh", "-c", here(step)], env=os.environ | arguments, check=True)
            server.after_frame = sidecar.poll
            assert "q2sentry: watching" in server.start()
            server.join("somebody")
            server.step(3)
            assert sidecar.all(Heartbeat)[-1].observing and len(sidecar.samples("somebody"))


def test_the_game_finds_the_sidecar_and_gets_only_the_key():
    arguments = GAME["build"]["args"]
    assert set(arguments) == set(re.findall(r"^ARG (\w+)", DOCKERFILE, re.M))
    host, port = Endpoint.parse(arguments["SIDECAR"])
    assert host == SIDECAR["networks"]["default"]["ipv4_address"]
    assert f"Q2SENTRY_LISTEN=0.0.0.0:{port}" in (ROOT / "Dockerfile").read_text()
    [network] = COMPOSE["networks"]["default"]["ipam"]["config"]
    assert ipaddress.ip_address(host) in ipaddress.ip_network(network["subnet"])
    assert ipaddress.ip_address(host) not in ipaddress.ip_network(network["ip_range"])
    assert GAME["volumes"] == ["key:/run/q2sentry:ro"]
    assert list(GAME["depends_on"]) == ["key"]
    assert all(published.startswith("127.0.0.1:") for published in SIDECAR["ports"])
