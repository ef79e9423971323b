import os

import pytest
from hypothesis import HealthCheck, settings

from support.needs import SHARED, missing

# Tests run side by side, and idle BLAS threads would spin on each other's cores.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "corpus" / "index.csv").is_file():
        missing("the corpus and demos in ../shared")
    return SHARED


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_own_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("Q2SENTRY_")]:
            patch.delenv(name)
        for name in ("HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        patch.delenv("XDG_DATA_HOME", raising=False)  # A game of theirs may have maps there.
        yield
