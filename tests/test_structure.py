import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "gaitembed"
# A part imports only itself and earlier layers, so the parts of one layer know nothing of each other.
LAYERS = [
    {"errors"},
    {"console", "files", "hardware", "parallel", "wording", "listing", "spreadsheets"},
    {"walks"},
    {"video", "datasets", "database"},
    {"data"},
    {"simulation", "baselines"},
    {"models"},
    {"evaluation"},
    {"training", "gallery"},
    {"report"},
    {"cli"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imported_parts(file):
    """Also inside functions, and for type checking."""
    package = ".".join(file.relative_to(PACKAGE.parent).parent.parts)
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("gaitembed.")}


def files_of(part):
    return [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]


def test_every_part_has_a_layer():
    parts = {Path(file.relative_to(PACKAGE).parts[0]).stem for file in PACKAGE.rglob("*.py")}
    assert parts - {"__init__", "__main__"} == DEPTH.keys()


@pytest.mark.parametrize("part", sorted(DEPTH))
def test_imports_point_one_way(part):
    allowed = {part, *(other for other in DEPTH if DEPTH[other] < DEPTH[part])}
    backwards = {
        (str(file.relative_to(PACKAGE)), other)
        for file in files_of(part)
        for other in imported_parts(file) - allowed
    }
    assert not backwards


def test_help_imports_neither_torch_nor_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "gaitembed", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "search" in done.stdout
    assert "click" in imported
    assert imported.isdisjoint({"torch", "numpy"})


def test_the_classical_methods_import_neither_torch_nor_their_extra():
    code = "import sys, gaitembed.baselines; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    imported = set(done.stdout.split())
    assert "gaitembed.baselines.templates" in imported
    assert imported.isdisjoint({"torch", "scipy", "sklearn", "hmmlearn"})


def test_the_program_ends_quietly_once_torch_has_loaded_triton():
    pytest.importorskip("triton")
    code = "import triton; from gaitembed.__main__ import run; run()"
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    assert not done.stderr
