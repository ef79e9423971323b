"""How long `q2sentry serve` takes to listen, beside merely importing its libraries."""

import statistics
import subprocess
import sys
import tempfile
import time


def _seconds_to_listen(*arguments: str) -> float:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE) as process:
        listening = any(b"listening" in line for line in process.stderr)
        elapsed = time.perf_counter() - started
        process.terminate()
        process.communicate()
    assert listening
    return elapsed


def run() -> dict[str, float]:
    imports = "import sys, numpy, aiohttp.web, pydantic_settings; sys.exit('listening')"
    with tempfile.TemporaryDirectory() as folder:
        serve = ["-m", "q2sentry", "serve", "--state-dir", folder]
        serve += ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        own, bare = (
            statistics.median(_seconds_to_listen(*arguments) for _ in range(5))
            for arguments in (serve, ["-c", imports])
        )
    return {"start_up_s": own, "start_up_against_imports": own / bare}
