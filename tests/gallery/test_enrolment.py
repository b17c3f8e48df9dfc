import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from gaitembed import GaitError, Gallery
from gaitembed.data.reader import clips_of
from gaitembed.gallery import Added, enrolment, is_gallery, open_table
from gaitembed.models import Model
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.simulation import walk_masks


def small_model(*backbones, **config):
    return Model(ModelConfig(tuple(Branch(name, {"width": 4}) for name in backbones), **config))


def test_the_same_walks_add_nothing_after_a_move_and_are_found_there(tmp_path, people):
    gallery = Gallery(tmp_path / "g", "gei")
    shutil.copytree(people / "001", tmp_path / "old/001")
    assert gallery.add([tmp_path / "old/001", people / "001"]) == Added(new=2, held_already=2)
    before = gallery.path.read_bytes()
    assert gallery.add(people / "001") == Added(new=0, held_already=2)
    assert gallery.path.read_bytes() == before

    (tmp_path / "old").rename(tmp_path / "new")
    assert gallery.add(tmp_path / "new/001").new == 0
    assert [walk.path for walk in open_table(gallery.path).walks] == [
        str(tmp_path / f"new/001/view090-0{take}") for take in (1, 2)
    ]


def test_a_walk_under_a_second_name_is_refused_and_nothing_is_added(gallery, crowd):
    walk = crowd.walks("a")
    gallery.add(walk, "alice")
    with pytest.raises(GaitError, match=r"as 'bob'.*same walk.*as 'alice'"):
        gallery.add(crowd.walks("b") + walk, "bob")
    assert gallery.subjects == ["alice"]


def test_one_source_that_gives_a_walk_two_names_makes_no_gallery(tmp_path, people):
    walk = people / "001/view090-01"
    (tmp_path / "walks.csv").write_text(
        f"path,subject\n{walk},a\n{shutil.copytree(walk, tmp_path / 'copy')},b"
    )
    with pytest.raises(GaitError, match="same walk"):
        Gallery(tmp_path / "g", "gei").add(tmp_path / "walks.csv")
    assert not (tmp_path / "g").exists()


def test_every_walk_needs_one_persons_name(tmp_path, people):
    gallery = Gallery(tmp_path / "g", "gei")
    with pytest.raises(GaitError, match="--subject"):
        gallery.add(people / "001/view090-01")
    with pytest.raises(GaitError, match="holds 9 people"):
        gallery.add(people, "alice")
    assert not gallery.path.exists()


def test_a_stopped_job_keeps_its_finished_batches(gallery, crowd, monkeypatch):
    monkeypatch.setattr(enrolment, "_WALKS_PER_TRANSACTION", 3)
    walks = crowd.walks("a", 7)
    with pytest.raises(GaitError, match="blank"):
        gallery.add([*walks, np.zeros((64, 44), np.uint8)], "a")
    assert gallery.add(walks, "a") == Added(new=1, held_already=6)


def test_labels_and_columns_come_back_for_indexing_with_another_model(tmp_path, people):
    rows = [f"{people}/00{n}/view090-01,0{n},090,01,{site}" for n, site in ((1, "nörth"), (2, "south"))]
    (tmp_path / "walks.csv").write_text("\n".join(["path,subject,view,sequence,site", *rows]), "utf-8")
    Gallery(tmp_path / "old", "gei").add(tmp_path / "walks.csv")
    assert open_table(tmp_path / "old").walks == open_table(tmp_path / "walks.csv").walks

    new = Gallery(tmp_path / "new", small_model("3d_cnn"))
    new.add(tmp_path / "old")
    (result,) = new.search(people / "002/view090-01", where={"site": "nörth"})
    assert [(match.subject, match.extra) for match in result.matches] == [("01", {"site": "nörth"})]


def test_nobody_is_lost_on_the_way_to_another_model(tmp_path, people):
    for name in ("001", "002"):
        shutil.copytree(people / name, tmp_path / "people" / name)
    old, new = Gallery(tmp_path / "old", "gei"), Gallery(tmp_path / "new", "geni")
    old.add(tmp_path / "people")
    moved = (tmp_path / "people/002").rename(tmp_path / "moved")
    with pytest.raises(GaitError, match=r"1 person .* gone, such as 002"):
        new.add(old.path)
    old.add(moved, "002")
    new.add(old.path)
    assert new.counts() == old.counts()


def test_a_gallery_holds_its_model_and_takes_no_other(tmp_path, people):
    model = small_model("gei_cnn", half=True, trained_on=(People("folders", ("x",)),))
    late = Gallery(tmp_path / "g", "gei")
    Gallery(tmp_path / "g", model).add(people / "001")
    for reopened in Gallery(tmp_path / "g"), Gallery(tmp_path / "g", model):
        assert reopened.search(people / "001/view090-01")[0].matches[0].distance < 1e-5
    for mistake in (
        lambda: Gallery(tmp_path / "g", small_model("gei_cnn", half=True)),
        lambda: Gallery(tmp_path / "g", "gei"),
        lambda: late.add(people / "002"),
        lambda: late.search(people / "002"),
    ):
        with pytest.raises(GaitError, match="holds another model"):
            mistake()


def test_whole_and_partial_vectors_do_not_mix(tmp_path, people):
    gallery = Gallery(tmp_path / "g", small_model("gei_cnn", "3d_cnn"))
    gallery.add(people)
    masks = walk_masks(0, 50, 0, 90, 14)
    energy = next(clips_of(masks, gallery.model.preprocessing)).energy
    with pytest.raises(GaitError, match="gallery of its own"):
        gallery.add(energy, "new")
    whole, partial = gallery.search([masks, energy])
    assert whole.threshold is not None
    assert (partial.verdict, len(partial.matches), gallery.counts()) == ("uncalibrated", 5, (18, 9))


def test_a_vector_that_is_not_finite_is_never_stored(gallery, crowd, monkeypatch):
    gallery.add(crowd.walks("a"), "a")
    monkeypatch.setattr(gallery.model, "fuse", lambda branches: branches[0] * np.nan)
    with pytest.raises(GaitError, match="not finite"):
        gallery.add(crowd.walks("b"), "b")
    assert gallery.counts() == (1, 1)


@pytest.mark.parametrize("use", [Gallery.info, lambda g: g.remove("a"), lambda g: g.search("walk")])
def test_a_mistyped_path_creates_nothing(tmp_path, use):
    with pytest.raises(GaitError, match="no gallery at"):
        use(Gallery(tmp_path / "folder/typo.gallery"))
    assert not list(tmp_path.iterdir())


def test_other_files_are_refused_and_left_alone(tmp_path, model, crowd):
    (tmp_path / "notes").write_text("Not a gallery.\n" * 50)
    with closing(sqlite3.connect(tmp_path / "accounts")) as connection:
        connection.execute("CREATE TABLE walks (id)")
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(GaitError, match="is not a gallery"):
            Gallery(path, model).add(crowd.walks("a"), "a")
        assert (is_gallery(path), path.read_bytes()) == (False, before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 2", "newer gaitembed"),
        ("CREATE TRIGGER keep BEFORE DELETE ON people BEGIN SELECT RAISE(IGNORE); END", "not a gallery"),
        ("DELETE FROM vectors", "damaged"),
    ],
)
def test_a_changed_file_is_named(gallery, crowd, change, message):
    gallery.add(crowd.walks("a"), "a")
    with closing(sqlite3.connect(gallery.path, isolation_level=None)) as connection:
        connection.execute(change)
    with pytest.raises(GaitError, match=message):
        Gallery(gallery.path).search(crowd.walks("a"))


def test_a_file_of_the_first_format_opens(tmp_path, people):
    """Never write this file again: it stands for the galleries that users already have."""
    (tmp_path / "g").write_bytes(
        gzip.decompress(Path(__file__).with_name("format-1.gallery.gz").read_bytes())
    )
    gallery = Gallery(tmp_path / "g")
    (result,) = gallery.search(gallery.energy(2), where={"site": "north"})
    assert [(match.subject, match.path, match.span) for match in result.matches] == [
        ("02", "walks/02", (1, 14)),
        ("01", "walks/01", (1, 14)),
    ]
    assert result.matches[0].distance == pytest.approx(0, abs=1e-6)
    gallery.add(people / "003", "03")
    gallery.remove("01")
    assert gallery.subjects == ["02", "03"]


def test_a_file_cut_short_is_named(gallery, crowd):
    gallery.add(crowd.walks("a", 30), "a")
    gallery.path.write_bytes(gallery.path.read_bytes()[:50_000])
    with pytest.raises(GaitError, match="cut short"):
        Gallery(gallery.path).info()
