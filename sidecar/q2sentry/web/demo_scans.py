"""Scans an uploaded recording in a process of its own, so that the live watch goes on."""

import asyncio
import contextlib
import json
import os
import pickle
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic_core import to_json

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.state_dir import StateDir
from q2sentry.base.text import printable
from q2sentry.moderation.refusals import Invalid
from q2sentry.settings import Settings

LARGEST = 64 << 20
LONGEST_S = 600

Record = dict[str, Any]


async def exhibits_of(name: str, content: bytes, settings: Settings) -> list[Record]:
    """One for each player. They name the file, and no folder."""
    name = PurePosixPath(printable(name).replace("\\", "/")).name.lstrip(".")[-60:] or "demo"
    with attempting("store the upload"), tempfile.TemporaryDirectory() as folder:
        file = Path(folder, name)
        await asyncio.to_thread(file.write_bytes, content)
        plain = Settings.model_construct(**dict(settings))  # Their own class cannot be pickled.
        output = await _in_a_process(pickle.dumps((file, plain)))
        answer = await asyncio.to_thread(json.loads, output.replace(f"{folder}/".encode(), b""))
    if "error" in answer:
        raise Invalid(answer["error"])
    return list(answer["exhibits"])


async def _in_a_process(job: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(job), LONGEST_S)
    except TimeoutError:
        raise Invalid(f"the scan took over {LONGEST_S // 60} minutes; send one demo") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise Q2SentryError("the scan failed; `q2sentry scan` on that file shows why")
    return output


def _scan(file: Path, settings: Settings) -> list[Record]:
    from q2sentry.scan.judging import Judged, Scanner
    from q2sentry.store.maps import map_search
    from q2sentry.store.models import choose_models

    maps = map_search(StateDir(settings.state_dir))
    scanner = Scanner(choose_models(settings, None, None), maps, with_evidence=True)
    results = scanner.judge_files([file], lambda _: None)
    if not (judged := [each for each in results if isinstance(each, Judged)]):
        raise Q2SentryError(str(results[0]) if results else f"{file.name} holds no recording")
    return [shown for each in judged for shown in each.exhibits]


def _main() -> None:
    os.nice(5)  # The game comes first, but somebody is waiting.
    answer: Record
    try:
        answer = {"exhibits": _scan(*pickle.load(sys.stdin.buffer))}
    except Q2SentryError as error:
        answer = {"error": str(error)}
    sys.stdout.buffer.write(to_json(answer))


if __name__ == "__main__":
    _main()
