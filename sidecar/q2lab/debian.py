"""Unpacks Debian's Quake 2 server and client into a folder: `python -m q2lab.debian DIR`.

The packages are in the contrib component, which stock systems do not enable. apt is run with lists
and sources of its own, so it checks signatures as usual and the machine's set-up stays as it is.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from q2lab.engines import q2ded_under, yamagi_under
from q2sentry.base.errors import Q2SentryError

_SERVER, _CLIENT = "yamagi-quake2-core", "yamagi-quake2"
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def unpack_q2ded(folder: Path) -> Path:
    """Returns the program's path. Does nothing if it is there already."""
    return _unpack(_SERVER, folder, q2ded_under)


def unpack_yamagi(folder: Path) -> Path:
    """The same for the client. The libraries that it needs must be installed."""
    return _unpack(_CLIENT, folder, yamagi_under)


def _unpack(package: str, folder: Path, program_under: Callable[[Path], Path | None]) -> Path:
    if found := program_under(folder):
        return found
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise Q2SentryError("this needs Debian's apt. Elsewhere, put Yamagi's q2ded on PATH.")
    with tempfile.TemporaryDirectory(prefix="q2sentry-apt-") as scratch:
        work = Path(scratch)
        for needed in ("lists/partial", "cache/archives/partial", "parts"):
            (work / needed).mkdir(parents=True)
        (work / "sources.list").write_text(_contrib_source())
        apt = [
            "apt-get",
            f"-oDir::Etc::SourceList={work}/sources.list",
            f"-oDir::Etc::SourceParts={work}/parts",
            f"-oDir::State::Lists={work}/lists",
            f"-oDir::Cache={work}/cache",
            "-oAcquire::Retries=3",
        ]
        work.chmod(0o755)  # Under root, apt downloads as a user of its own.
        _run([*apt, "update"], work)
        _run([*apt, "download", package], work)
        folder.mkdir(parents=True, exist_ok=True)
        _run(["dpkg-deb", "--extract", str(next(work.glob("*.deb"))), str(folder.resolve())], work)
    if found := program_under(folder):
        return found
    raise Q2SentryError(f"{package} was unpacked in {folder}, but its program is not there")


def _contrib_source() -> str:
    """A sources line for the mirror and release that the machine gets Debian's main from."""
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    targets = _run(["apt-get", "indextargets", "--no-release-info", "--format", fields])
    system = Path("/etc/os-release").read_text().splitlines()
    codename = next((line[17:] for line in system if line.startswith("VERSION_CODENAME=")), "")
    releases = (codename, "stable", "testing", "unstable", "sid") if "ID=debian" in system else ()
    for target in map(str.split, targets.splitlines()):
        if target[2:] == ["main"] and target[1] in releases:
            return f"deb [signed-by={_KEYRING}] {target[0]} {target[1]} contrib\n"
    raise Q2SentryError("apt uses no Debian mirror here. Put Yamagi's q2ded on PATH instead.")


def _run(command: list[str], folder: Path | None = None) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Q2SentryError(
            f"cannot get Yamagi Quake II: {command[0]} said:\n{done.stderr.strip()}"
        )
    return done.stdout


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: python -m q2lab.debian DIR")
    try:
        for unpack in (unpack_q2ded, unpack_yamagi):
            print(unpack(Path(sys.argv[1])))
    except Q2SentryError as error:
        sys.exit(f"q2sentry: {error}")


if __name__ == "__main__":
    main()
