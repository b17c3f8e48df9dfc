import os
import subprocess
import sys

import pytest

from gaitembed.parallel import parallel_map


@pytest.mark.parametrize("count", [0, 5, 700])
def test_results_keep_their_order(count):
    assert list(parallel_map(abs, range(0, -count, -1))) == list(range(count))


def test_stopping_early_is_silent(recwarn):
    results = parallel_map(abs, range(50))
    assert next(results) == 0
    results.close()
    assert not recwarn.list


def test_many_items_stay_in_this_process_if_they_share_its_memory():
    seen = []
    list(parallel_map(seen.append, range(100), shares_memory=True))
    assert sorted(seen) == list(range(100))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_workers_end_with_a_killed_parent():
    script = (
        "import os; from gaitembed import parallel; parallel.cpu_count = lambda: 2;"
        "list(parallel.parallel_map(abs, range(100))); os.kill(os.getpid(), 9)"
    )
    # A worker that lived on would hold the pipes open.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120).returncode == -9
