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
    assert publish.published(page.format("stale")) == page.format("Not measured.")

    (tmp_path / "bundled_steadiness.csv").write_text(
        "change,gallery,probes,top_match_changed\nmirrored,all views,9,1\nmirrored,own view,9,2\n"
    )
    table = "| Change | Gallery: all views | Own view |\n|---|---|---|\n| Mirrored | 1 of 9 | 2 of 9 |"
    assert publish.published(page.format("stale")) == page.format(table)


def test_an_unknown_table_is_an_error(publish):
    with pytest.raises(LookupError, match="no_such_table"):
        publish.published("<!-- table: no_such_table -->\n<!-- end -->")
