import runpy
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import cv2
import pytest
import torch
from click.testing import CliRunner

from gaitembed.cli import main
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation.datasets import synthesize


class Parser(HTMLParser):
    """HTML as a tree of elements."""

    VOID = ("meta", "img", "input")

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag in self.VOID:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        self.tree.end(tag)

    def handle_data(self, data):
        self.tree.data(data)


def parse(html):
    parser = Parser()
    parser.feed(html.strip())
    return parser.tree.close()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read():
    return lambda page: parse(Path(page).read_text("utf-8"))


@pytest.fixture
def browse():
    """A page -> its document in Chromium, and an RGB screenshot."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    render = runpy.run_path(Path(__file__).parents[2] / "tools/browser.py")["render"]

    def browse(page):
        screenshot = Path(page).with_suffix(".png")
        return parse(render(Path(page), screenshot, 1100, 1700)), cv2.imread(str(screenshot))[..., ::-1]

    return browse


@pytest.fixture
def run():
    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result

    return run


@pytest.fixture
def new_model():
    def new_model(*backbones, mirror=False, **options):
        torch.manual_seed(0)
        branches = tuple(Branch(name, {"width": 4, **options}) for name in backbones)
        return build(ModelConfig(branches, mirror=mirror)).eval()

    return new_model


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Folders 001 to 009, each with the walks view090-01 and view090-02."""
    root = tmp_path_factory.mktemp("report") / "people"
    synthesize(root, 9, views=[90], frames=12)
    return root
