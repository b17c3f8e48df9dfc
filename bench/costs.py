"""What a piece of work costs in time and memory, each in a process of its own."""

import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from time import perf_counter

from joblib.externals.loky import get_reusable_executor

# A command's peak memory starts from its parent's, so a small parent comes between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    peak_mb: int
    """The whole process's resident memory, at its highest so far."""


def cost_of(work: Callable[[], object], runs: int = 3, items: int = 1) -> Cost:
    """The quickest of the runs, for each of the items that one run works through."""
    times = []
    for _ in range(runs):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return Cost(min(times) / items, _megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


def cost_of_python(*arguments: object) -> Cost:
    """Of one run of the interpreter, from its start to its exit."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, peak = done.stdout.split()
    return Cost(float(seconds), _megabytes(int(peak)))


def afresh[T](function: Callable[..., T], *arguments: object) -> T:
    """In a new process, whose peak memory is this call's alone. It imports the main script again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_alone, function, *arguments).result()


def _alone[T](function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    finally:  # joblib's idle workers would keep this process from ending
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _megabytes(peak: int) -> int:
    return round(peak * _PEAK_UNIT / 1e6)
