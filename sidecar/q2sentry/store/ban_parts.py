"""A list of bans that is too long for q2pro's `exec`, as parts and one file that runs them."""

import io
import re
import zipfile
from pathlib import Path

from q2sentry.base.errors import attempting
from q2sentry.base.files import replacing
from q2sentry.store.ban_files import LARGEST, refuse_if_large

# A file must fit into 64 KiB together with the rest of the config that runs it.
_LARGEST_PART = 48 << 10
_PARTS_IN_A_FRAME = 8  # q2pro takes more than 16 `exec`s and aliases for an endless loop.
_RUNS_PART = re.compile(rb"^exec ([\w-]+\.q2sentry-\d+\.cfg)\r?$", re.MULTILINE)


def split(text: str, stem: str) -> tuple[str, dict[str, str]]:
    """The file to run, and its parts by name. A short list stays as it is."""
    if len(text) <= _LARGEST_PART:  # It is ASCII.
        return text, {}
    contents = [""]
    for line in text.splitlines(keepends=True):
        if len(contents[-1]) + len(line) > _LARGEST_PART:
            contents.append("")
        contents[-1] += line
    parts = {_name(stem, number): part for number, part in enumerate(contents, start=1)}
    lines = ["// From q2sentry. Keep the files that this runs in the mod folder."]
    for count, name in enumerate(parts):
        if count and not count % _PARTS_IN_A_FRAME:
            lines.append("wait")
        lines.append(f"exec {name}")
    return "\n".join(lines) + "\n", parts


def save(parts: dict[str, str], beside: Path) -> None:
    """Also removes those left over from a longer export."""
    with attempting(f"save the export's parts in {beside.parent}"):
        for name, part in parts.items():
            with replacing(beside.with_name(name)) as file:
                file.write(part.encode())
        for earlier in beside.parent.glob(_name(beside.stem, "[0-9]*")):
            if earlier.name not in parts:
                earlier.unlink()


def zipped(text: str) -> bytes | None:
    """None where the list needs no parts."""
    first, parts = split(text, "bans")
    if not parts:
        return None
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in {"bans.cfg": first, **parts}.items():
            archive.writestr(name, part)
    return content.getvalue()


def read_whole(path: Path) -> bytes:
    """Any file of bans, with the parts that it runs put back in."""
    size = 0

    def read(file: Path) -> bytes:
        nonlocal size
        with attempting(f"read {file}"), file.open("rb") as stream:
            content = stream.read(LARGEST + 1)
        size += len(content)
        refuse_if_large(size)
        return content

    whole, count = _RUNS_PART.subn(lambda line: read(path.with_name(line[1].decode())), read(path))
    return re.sub(rb"(?m)^wait\r?$", b"", whole) if count else whole


def _name(stem: str, number: object) -> str:
    plain = re.sub(r"[^\w-]", "_", stem, flags=re.ASCII)[:32]  # It stands in a console command.
    return f"{plain}.q2sentry-{number}.cfg"
