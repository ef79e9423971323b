"""Finds a real dedicated server, and a real client, to run."""

import os
import shutil
from pathlib import Path

from q2sentry.base.bundled import bundled

# Not under the Q2SENTRY_ prefix, which belongs to the sidecar's settings.
VARIABLE = "Q2DED"
RENDERER = "ref_gl1.so"
HOW_TO_GET = "on Debian, `python -m q2lab.debian .lab` unpacks one"


def find_q2ded() -> Path | None:
    """Yamagi's server, with the baseq2 library beside it: $Q2DED, .lab/, PATH, then Debian's."""
    if named := os.environ.get(VARIABLE):
        return _complete(Path(named))
    on_path = shutil.which("q2ded")
    return (
        q2ded_under(bundled("server_plugin").parent / ".lab")
        or q2ded_under(Path(".lab"))
        or (_complete(Path(on_path)) if on_path else None)
        or q2ded_under(Path("/"))
    )


def q2ded_under(root: Path) -> Path | None:
    """Where Debian's package puts it, when unpacked at `root`."""
    return _complete(root / "usr/lib/yamagi-quake2/q2ded")


def find_yamagi() -> Path | None:
    """Yamagi's client, which is looked for beside its server."""
    q2ded = find_q2ded()
    return _client_in(q2ded.parent) if q2ded else None


def yamagi_under(root: Path) -> Path | None:
    return _client_in((root / "usr/lib/yamagi-quake2").resolve())


def _client_in(folder: Path) -> Path | None:
    program = folder / "quake2"
    return program if program.is_file() and (folder / RENDERER).is_file() else None


def stock_library(q2ded: Path, mod: str = "baseq2") -> Path:
    return q2ded.parent / mod / "game.so"


def _complete(program: Path) -> Path | None:
    program = program.resolve()
    return program if program.is_file() and stock_library(program).is_file() else None
