"""Each guide's code blocks, run in order. A `text` block is what the block before it must print."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from video.scenes import BLUE, Walker, masks, paint, save

import gaitembed
from gaitembed.cli import main
from gaitembed.datasets.catalogue import DATA_SETS
from gaitembed.models import registry

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
FIGURE = r"[-+]?\d+\.\d+%?|(?:under )?[\d.]+%"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_BACKBONES", dict(registry._BACKBONES))


def run(command):
    result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.replace(f"{Path.cwd()}/", "")


def agrees(shown, printed, exactly):
    """`...` stands for any text. Unless `exactly`, figures may differ, as they do with other weights."""
    shown, printed = (re.sub(r"(\s|--+)+", " ", text).strip() for text in (shown, printed))
    if not exactly:
        shown, printed = (re.sub(FIGURE, "N", text) for text in (shown, printed))
    return re.fullmatch(".*".join(re.escape(part.strip()) for part in shown.split("...")), printed)


def follow(guide, capsys):
    page = (GUIDES / guide).read_text()
    printed, untrained = "", False
    for block in re.finditer(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        language, code = block.groups()
        if language == "text":
            assert agrees(code, printed, exactly=untrained), printed
        elif language == "sh":
            printed = "".join(map(run, code.splitlines()))
            untrained = bool(re.search("--model (gei|widths)", code)) and "runs/" not in code
        elif language == "csv":
            Path(re.search(r"Save it as `(.*?)`", page[block.end() :])[1]).write_text(code)
        elif named := re.match(r"# (\S+)\n", code):
            Path(Path(named[1]).name).write_text(code)
        else:
            capsys.readouterr()
            exec(code, {})
            printed, untrained = capsys.readouterr().out, False


def test_shown_output_must_have_the_words_that_are_printed():
    printed = "hall.mp4\n  match, alice. 0.4% of the time\n    1  alice  0.512\n"
    assert agrees("hall.mp4\n...\n 1 alice 0.733", printed, exactly=False)
    assert not agrees("hall.mp4\n...\n 1 alice 0.733", printed, exactly=True)
    assert not agrees("hall.mp4\n match, bob.\n...", printed, exactly=False)
    assert not agrees("hall.mp4", printed, exactly=False)


def test_recognise_people_in_my_videos(capsys):
    def film(path, *people, take=0):
        first, *others = (masks(person, frames=40, take=take) for person in people)
        walkers = [Walker(first), *(Walker(other, 45, BLUE) for other in others)]
        save(Path(path), paint(walkers, walkers[-1].start + 40))

    alice, bob, carol, bystander, stranger = range(5)
    film("people/alice/door.mp4", alice)
    film("people/bob/door.mp4", bob)
    film("lobby.mp4", bystander, carol)
    film("hall.mp4", alice, stranger, take=1)

    follow("recognise.md", capsys)

    for output in "look/lobby.mp4-preview/sheet-1.png", "answer.mp4", "answer.html":
        assert Path(output).stat().st_size > 0
    with gaitembed.Gallery("office.gallery") as gallery:
        assert sorted(gallery.subjects) == ["bob", "carol"]


def test_train_and_evaluate_on_a_data_set(capsys):
    follow("train.md", capsys)
    assert r"\begin{tabular}" in Path("table.tex").read_text()


def test_add_my_own_model_or_data_set(capsys, monkeypatch):
    follow("extend.md", capsys)
    assert gaitembed.load("runs/rows").embed("people/001/view090-01").shape == (1, 32)

    monkeypatch.setitem(DATA_SETS, "corridor", runpy.run_path("corridor.py")["DATA_SET"])
    for person, number in ("001", "050"), ("002", "051"), ("003", "100"):
        for day in 1, 2:
            folder = Path(f"corridor/person{number}/day{day}")
            folder.mkdir(parents=True)
            Path(f"people/{person}/view090-0{day}").rename(folder / "cam1")
    evaluation = gaitembed.evaluate(gaitembed.load("gei"), "corridor")
    assert (evaluation.protocol, evaluation.subjects) == ("corridor", {"051", "100"})
