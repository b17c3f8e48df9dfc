import csv
import io
import re
from dataclasses import replace

import numpy as np
import pytest

from gaitembed import GaitError
from gaitembed.evaluation import Evaluation, Protocol, score
from gaitembed.evaluation.folds import folds_to_dict
from gaitembed.evaluation.results import Cell
from gaitembed.report.formats import as_csv, as_latex, as_text
from gaitembed.report.tables import of_method, of_methods
from gaitembed.walks.table import Split, Walk


def fold(cross_view, **facts):
    cells = (
        Cell("", "0", "0", 0, 10, 20, 10, mated_probes=10, rank1=90, eer=2, chance=10),
        Cell("", "0", "-30", 30, 10, 18, 9, mated_probes=9, rank1=cross_view, eer=8, chance=10),
        Cell("", "0", "90", 90, 10, 0, 0, missing={"gallery walks": "90"}),
    )
    return Evaluation("general", cells, 10, **facts)


def row_of(text, label):
    return next(line for line in text.splitlines() if line.startswith(f"{label} ")).split()


def test_the_text_table_says_what_its_figures_rest_on():
    text = as_text(of_method([fold(60, simulated=True, left_out=3, absent=2, caveat="Unofficial split.")]))
    assert row_of(text, "30") == ["30", "60.00", "n/a", "n/a", "n/a", "8.00", "10.00"]
    assert row_of(text, "90") == ["90", *["n/a"] * 6]
    assert row_of(text, "All")[2] == "75.00"
    for fact in (
        "10 simulated people",
        "18 to 20 walks of 9 to 10 people",
        "1 of 20 searches",
        "no gallery walks in view 90",
        "trained on them: 3",
        "no usable walk: 2",
        "Unofficial split.",
    ):
        assert fact in text


def test_folds_give_their_mean_and_sample_deviation():
    folds = [fold(50), fold(60), fold(70)]
    result = folds_to_dict(folds)
    assert result["rank1"]["by_view_difference"] == {"0": 90, "30": 60, "90": None}
    assert result["spread"]["rank1"]["by_view_difference"] == {"0": 0, "30": 10, "90": None}
    assert [each["rank1"]["cross_view"] for each in result["folds"]] == [50, 60, 70]
    assert row_of(as_text(of_method(folds)), "30")[1:4] == ["60.00", "+-", "10.00"]
    assert r"30 & 60.00 $\pm$ 10.00 &" in as_latex(of_method(folds))
    rows = [row for row in csv.DictReader(io.StringIO(as_csv(folds))) if row["view_difference"] == "30"]
    assert [(row["row"], row["rank1"]) for row in rows[:2]] == [
        ("mean of folds", "60.0"),
        ("spread of folds", "10.0"),
    ]


def test_methods_stand_side_by_side_by_view_difference():
    text = as_text(of_methods([[fold(50, name="a"), fold(70, name="a")], [fold(80, name="b")]]))
    rank1, eer, gains = ([line.split() for line in block.splitlines()] for block in text.split("\n\n")[1:4])
    assert rank1[1] == ["Model", "Alignment", "People", "0", "30", "Cross-view", "All", "views"]
    assert rank1[3][5:8] == ["60.00", "+-", "14.14"]
    assert rank1[4] == ["b", "10", "90.00", "80.00", "80.00", "85.00"]
    assert eer[4] == ["b", "10", "2.00", "8.00", "8.00", "5.00"]
    assert gains[3] == ["b", "All", "+20.00", "n/a"]


def test_folds_with_other_probe_sets_have_no_mean():
    other = replace(fold(60), cells=tuple(replace(cell, probe_set="NM") for cell in fold(60).cells))
    with pytest.raises(GaitError, match="different probe sets"):
        folds_to_dict([fold(60), other])


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1"])
def test_a_users_text_is_no_formula_in_csv(name):
    rows = [row for row in csv.DictReader(io.StringIO(as_csv([fold(60, model=name)]))) if row["probe_view"]]
    assert {row["model"] for row in rows} == {f"'{name}"}
    assert [(row["gallery_view"], row["rank1"], row["missing"]) for row in rows] == [
        ("0", "90", ""),
        ("-30", "60", ""),
        ("90", "", "no gallery walks in view 90"),
    ]


def test_a_users_text_is_no_command_in_latex():
    latex = as_latex(of_method([fold(60, model=r"runs\input{a_b}&50%")]))
    assert r"runs\textbackslash{}input\{a\_b\}\&50\%" in latex
    assert r"Cross-view & 60.00 & n/a & n/a & n/a & 8.00 & 10.00 \\" in latex


@pytest.mark.parametrize("label", ["\x1b[2J", "a\nProtocol forged", "\u202eb", "[1]\\input{x}"])
def test_labels_stay_text_in_a_terminal_and_in_latex(label):
    def made(label, name):
        labels = [("0", "0"), (label, label), (label, "z")]
        walks = [Walk("", who, *each, extra={"condition": label}) for who in "ab" for each in labels]
        protocol = Protocol(label, people=Split({"c"}, {"a", "b"}, origin=label))
        return [replace(score(walks, np.eye(6), protocol), model=label, name=name)]

    def rendered(label):
        methods = [made(label, label), made(label, None)]
        return [form(of_methods(some)) for form in (as_text, as_latex) for some in (methods[:1], methods)]

    for text, plain in zip(rendered(label), rendered("plain"), strict=True):
        assert text.replace("\n", "").isprintable()
        assert text.count("\n") == plain.count("\n")
        assert not re.search(r"^\[|\\input", text, re.MULTILINE) or "tabular" not in text
