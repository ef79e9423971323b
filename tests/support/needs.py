"""What a test needs from outside the checkout: missing, it fails in CI and skips elsewhere."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def need_program(name):
    return shutil.which(name) or missing(f"{name} on PATH")
