import os
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from gaitembed.cli import main
from gaitembed.training.recipe import read_recipe

ROOT = Path(__file__).parents[2]


def blocks(language, page="README.md"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(command):
    result = CliRunner().invoke(main, shlex.split(command, comments=True)[1:])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_first_screen_runs_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (commands,) = [block for block in blocks("sh") if "synth" in block]
    printed = [run(command) for command in commands.splitlines()]
    assert "match, 003" in printed[-1]
    assert Path("search.html").stat().st_size > 0

    names = {}
    exec(blocks("python")[0], names)
    assert names["vectors"].shape == (1, 512)
    assert capsys.readouterr().out.startswith("match 003")

    exec(blocks("python", "docs/data.md")[0], {})
    assert "003 (36, 64, 44) (64, 44)" in capsys.readouterr().out


def test_the_recipe_of_the_training_page_is_valid(tmp_path):
    (tmp_path / "mine.toml").write_text(blocks("toml", "docs/training.md")[0])
    assert set(read_recipe(tmp_path / "mine.toml").settings.losses) == {"ArcFaceLoss", "TripletMarginLoss"}


def test_the_commands_that_compare_methods_run_when_shortened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("gaitembed synth --out data/OU-MVLP --people 6 --layout oumvlp --views 0,90 --frames 12")
    changes = "train.steps=1 batch.people=2 batch.walks=2 validation.share=0 model.networks.gaitbase.width=2"
    shorter = " ".join(f"--set {change}" for change in changes.split())
    for command in blocks("sh", "docs/methods.md")[0].splitlines():
        printed = run(command.replace(" train ", f" train {shorter} "))
        assert "Rank-1" in printed or Path(printed.strip()).name == "model.safetensors"


def test_every_link_in_the_docs_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            file = Path(os.path.normpath(page.parent / target)) if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
