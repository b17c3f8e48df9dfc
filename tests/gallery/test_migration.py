"""Never write format-1.gallery.gz again: it stands for the galleries that users already have."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from gaitembed import GaitError, Gallery
from gaitembed.database.connection import Database


@pytest.fixture
def old(tmp_path):
    content = gzip.decompress(Path(__file__).with_name("format-1.gallery.gz").read_bytes())
    (tmp_path / "old").write_bytes(content)
    return Gallery(tmp_path / "old")


def run(gallery, statement, *values):
    with closing(sqlite3.connect(gallery.path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def test_reading_leaves_it_as_it_is_and_the_first_write_migrates_it(old, people):
    before = old.path.read_bytes()
    (result,) = old.search(old.energy(2), where={"site": "north"})
    assert [(match.subject, match.path, match.span) for match in result.matches] == [
        ("02", "walks/02", (1, 14)),
        ("01", "walks/01", (1, 14)),
    ]
    assert result.matches[0].distance == pytest.approx(0, abs=1e-6)
    assert (old.info()["format_version"], old.info()["segmenter"]) == (1, "background")
    assert old.path.read_bytes() == before

    old.add(people / "003", "03")
    assert (old.info()["format_version"], old.info()["segmenter"]) == (2, "background")
    assert old.search(old.energy(2), where={"site": "north"})[0].matches == result.matches
    for table in "walks", "vectors":
        assert not run(old, f"SELECT * FROM {table} WHERE checksum IS NULL")
    old.remove("01")
    assert old.subjects == ["02", "03"]


def test_a_failed_write_does_not_migrate_it(old):
    before = old.path.read_bytes()
    with pytest.raises(GaitError, match="is not in"):
        old.remove("03")
    assert old.path.read_bytes() == before


def rename(gallery, *names):
    for before, name in zip(("01", "02"), names, strict=True):
        run(gallery, "UPDATE people SET subject = ? WHERE subject = ?", name, before)


def test_spellings_of_one_name_become_one_person(old):
    rename(old, "Jose\u0301 ", "Jos\xe9")
    assert old.remove("Jos\xe9") == 2
    assert old.subjects == []


def test_names_that_differ_in_case_are_removed_together_or_not_at_all(old):
    rename(old, "Fyc", "fyc")
    with pytest.raises(GaitError, match=r"nobody was removed.*'Fyc'"):
        old.remove("fyc")
    assert old.remove("fyc", "Fyc") == 2


@pytest.mark.parametrize(("pushed_apart", "trained"), [(None, 2), (1.2, 0)])
def test_the_people_of_a_lightly_tuned_model_still_serve_as_impostors(old, pushed_apart, trained):
    run(old, "UPDATE people SET trained_on = 1")
    run(old, "UPDATE model SET pushed_apart = ?", pushed_apart)
    with closing(Database(old.path)) as database:
        for transaction in database.reading, database.writing:
            with transaction() as contents:
                assert len(contents.trained_people()) == trained
