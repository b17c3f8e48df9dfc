import os
from pathlib import Path

import pytest
from hypothesis import settings

# A CPU with bfloat16 would otherwise embed in it, and the tests compare vectors closely.
os.environ["GAITEMBED_PRECISION"] = "float32"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def casia_a():
    """Real CASIA-A silhouettes, which cannot ship with the project."""
    root = Path(os.environ.get("GAITEMBED_TEST_DATA", "/nonexistent")) / "casia-a"
    if not root.is_dir():
        pytest.skip("set GAITEMBED_TEST_DATA to a folder that holds casia-a/")
    return root
