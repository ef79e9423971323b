"""What compose.yaml sets up, as far as that can be run without containers."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import yaml

from support.monitoring import DEPLOY, TOKEN_COPY, daemon, query
from support.sidecar import SidecarProcess, wait_for

SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
SHARED = "/run/q2sentry"


def mounts(service):
    return {volume.split(":")[1]: volume.split(":")[0] for volume in SERVICES[service]["volumes"]}


def prometheus_config(name):
    return yaml.safe_load((DEPLOY / "prometheus" / name).read_text())


def test_the_two_prometheus_files_differ_only_in_where_the_token_is():
    config = prometheus_config("compose.yml")
    config["scrape_configs"][0]["authorization"]["credentials_file"] = TOKEN_COPY
    assert config == prometheus_config("prometheus.yml")


def test_prometheus_shares_only_the_tokens_volume_with_the_sidecar():
    assert "--config.file=/etc/prometheus/compose.yml" in SERVICES["prometheus"]["command"]
    assert dict(mounts("prometheus").items() & mounts("q2sentry").items()).keys() == {SHARED}
    # A new volume takes its owner from the image's folder.
    assert f"-o q2sentry -g q2sentry -m 755 {SHARED}" in (DEPLOY.parent / "Dockerfile").read_text()


def test_each_provisioning_folder_is_mounted_by_itself():
    ours = {f"/etc/grafana/provisioning/{path.name}" for path in DEPLOY.glob("grafana/prov*/*")}
    assert {target for target in mounts("grafana") if "provisioning" in target} == ours


def test_grafanas_password_is_random_private_and_kept(tmp_path):
    grafana, variable = SERVICES["grafana"], "GF_SECURITY_ADMIN_PASSWORD__FILE"
    assert str(Path(grafana["environment"][variable]).parent) in mounts("grafana")
    # The image's own /run.sh hands the file's text to Grafana.
    shown = f'cat "${variable}"'
    command = [word.replace("$$", "$").replace("/run.sh", shown) for word in grafana["entrypoint"]]
    first, again, other = (
        subprocess.check_output(command, env=os.environ | {variable: str(tmp_path / name)})
        for name in ("one", "one", "other")
    )
    assert first == again != other
    assert len(first) > 30
    assert (tmp_path / "one").stat().st_mode & 0o077 == 0


def test_prometheus_as_another_user_scrapes_a_sidecar_that_needs_a_token(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # Where any user can get.
        folder = Path(scratch)
        folder.chmod(0o777)
        shutil.copy(DEPLOY / "prometheus/alerts.yml", folder)
        entrypoint = SERVICES["q2sentry"]["entrypoint"]
        command = [word.replace("$$", "$").replace(SHARED, scratch) for word in entrypoint]
        environment = os.environ | {
            "Q2SENTRY_STATE_DIR": str(tmp_path / "state"),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        }
        settings = 'external_url = "https://q2.example.org/"'
        with SidecarProcess(
            tmp_path / "state", config=settings, command=command, env=environment
        ) as sidecar:
            assert sidecar.request("GET", "/metrics")[0] == 401
            config = prometheus_config("compose.yml") | {"global": {"scrape_interval": "1s"}}
            del config["alerting"]
            config["scrape_configs"][0]["static_configs"][0]["targets"] = [sidecar.http]
            (folder / "compose.yml").write_text(yaml.safe_dump(config).replace(SHARED, scratch))
            user = "nobody" if os.geteuid() == 0 else None
            flags = ("--config.file=compose.yml", "--storage.tsdb.path=data")
            with daemon("prometheus", folder, *flags, user=user) as address:
                wait_for(lambda: query(address, 'up{job="q2sentry"} == 1'))
