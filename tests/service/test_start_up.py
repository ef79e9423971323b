import subprocess
import sys


def test_serving_loads_no_demo_reader_and_nothing_that_only_training_needs():
    script = "import sys, q2sentry.cli, q2sentry.service.run, q2sentry.web.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "q2sentry.service.recorder" in loaded
    unwanted = {"q2sentry.sources.recordings.demos", "q2sentry.training", "sklearn", "scipy"}
    assert not loaded & unwanted
