from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def publish(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    return import_module("publish")


def test_the_docs_hold_what_the_results_give(publish):
    for page in publish.PAGES:
        text = page.read_text()
        assert len(publish.PLACE.findall(text)) == text.count("\n<!-- table"), page.name
        assert text == publish.published(text), f"{page.name} is stale: run python bench/publish.py"


def test_a_table_follows_its_results(publish, monkeypatch, tmp_path):
    monkeypatch.setattr(publish.tables, "RESULTS", tmp_path)
    page = "Before\n<!-- table: bundled_steadiness -->\n{}\n\n<!-- end -->\nAfter\n"
    with pytest.raises(FileNotFoundError):
        publish.published(page.format("stale"))

    (tmp_path / "bundled_steadiness.csv").write_text(
        "change,gallery,probes,top_match_changed\nmirrored,all views,9,1\nmirrored,own view,9,2\n"
    )
    table = "| Change | Gallery: all views | Own view |\n|---|---|---|\n| Mirrored | 1 of 9 | 2 of 9 |"
    assert publish.published(page.format("stale")) == page.format(table)


def test_an_unknown_table_is_an_error(publish):
    with pytest.raises(LookupError, match="no_such_table"):
        publish.published("<!-- table: no_such_table -->\n<!-- end -->")


def test_the_attention_table_averages_the_seeds(publish, monkeypatch, tmp_path):
    monkeypatch.setattr(publish.tables, "RESULTS", tmp_path)
    (tmp_path / "attention.csv").write_text(
        "attention,seed,people,score,views,pace_and_bag,scenes,clothes\n"
        "true,0,48,25,10,20,30,40\nfalse,0,48,2.5,1,2,3,4\ntrue,1,48,35,20,30,40,50\n"
    )
    assert publish.markdown("attention").splitlines()[2:] == [
        "| With | 15.0 | 25.0 | 35.0 | 45.0 | 30.0 | 25, 35 |",
        "| Without | 1.0 | 2.0 | 3.0 | 4.0 | 2.5 | 2.5 |",
    ]
