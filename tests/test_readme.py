import os
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from gaitembed.cli import main

ROOT = Path(__file__).parents[1]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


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


def test_the_training_commands_run_on_simulated_people_when_shortened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("gaitembed synth --out people --people 2")
    run("gaitembed synth --out data/OU-MVLP --people 10 --layout oumvlp --views 0,90")
    shorter = "--set train.steps=1 --set batch.people=2 --set batch.walks=2"
    (commands,) = [block for block in blocks("sh") if "train" in block]
    for command in commands.splitlines():
        printed = run(command.replace(" train ", f" train {shorter} "))
        assert "Rank-1" in printed or Path(printed.strip()).name == "model.safetensors"


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            file = Path(os.path.normpath(page.parent / target)) if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
