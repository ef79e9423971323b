"""How long `q2sentry serve` takes to listen, beside merely importing its libraries."""

import statistics
import subprocess
import sys
import tempfile
import time


def _seconds_to_first_line(*arguments: str) -> float:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE) as process:
        line = process.stderr.readline()
        elapsed = time.perf_counter() - started
        process.terminate()
        process.communicate()
    assert b"listening" in line, line
    return elapsed


def run() -> dict[str, float]:
    imports = "import sys, numpy, aiohttp.web, pydantic_settings; sys.exit('listening')"
    with tempfile.TemporaryDirectory() as folder:
        serve = ["-m", "q2sentry", "serve", "--state-dir", folder]
        serve += ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        own, bare = (
            statistics.median(_seconds_to_first_line(*arguments) for _ in range(5))
            for arguments in (serve, ["-c", imports])
        )
    return {"start_up_s": own, "start_up_against_imports": own / bare}
