import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import gaitembed
from gaitembed import GaitError, Gallery
from gaitembed.data.reader import read_clips
from gaitembed.gallery import Added, Query, enrolment, is_gallery
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.simulation import walk_masks
from gaitembed.walks.table import Walk


def small_model(*backbones, **config):
    return build(ModelConfig(tuple(Branch(name, {"width": 4}) for name in backbones), **config))


def test_the_same_walks_add_nothing_after_a_move_and_are_found_there(tmp_path, people):
    gallery = Gallery(tmp_path / "g", "gei")
    shutil.copytree(people / "001", tmp_path / "old/001")
    assert gallery.add([tmp_path / "old/001", people / "001"]) == Added(new=2, held_already=2)
    before = gallery.path.read_bytes()
    assert gallery.add(people / "001") == Added(new=0, held_already=2)
    assert gallery.path.read_bytes() == before

    (tmp_path / "old").rename(tmp_path / "new")
    assert gallery.add(tmp_path / "new/001").new == 0
    assert [walk.path for walk in gaitembed.open(gallery.path).walks] == [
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
    monkeypatch.setattr(enrolment, "_WALKS_AT_ONCE", 1)
    walks = crowd.walks("a", 7)
    with pytest.raises(GaitError, match="blank"):
        gallery.add([*walks, np.zeros((64, 44), np.uint8)], "a")
    assert gallery.add(walks, "a") == Added(new=1, held_already=6)


def test_labels_and_columns_come_back_for_indexing_with_another_model(tmp_path, people):
    rows = [f"{people}/00{n}/view090-01,0{n},090,01,{site}" for n, site in ((1, "nörth"), (2, "south"))]
    (tmp_path / "walks.csv").write_text("\n".join(["path,subject,view,sequence,site", *rows]), "utf-8")
    Gallery(tmp_path / "old", "gei").add(tmp_path / "walks.csv")
    assert gaitembed.open(tmp_path / "old").walks == gaitembed.open(tmp_path / "walks.csv").walks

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
        lambda: Gallery(tmp_path / "g").search_embedded([Query(Walk(""), np.ones(4), model="another")]),
    ):
        with pytest.raises(GaitError, match="another model"):
            mistake()


def test_whole_and_partial_vectors_do_not_mix(tmp_path, people):
    gallery = Gallery(tmp_path / "g", small_model("gei_cnn", "3d_cnn"))
    gallery.add(people)
    masks = walk_masks(0, 50, 0, 90, 14)
    energy = next(read_clips(masks, gallery.model.preprocessing)).energy
    with pytest.raises(GaitError, match="gallery of its own"):
        gallery.add(energy, "new")
    whole, partial = gallery.search([masks, energy])
    assert whole.threshold is not None
    assert (partial.verdict, len(partial.matches), gallery.counts()) == ("uncalibrated", 5, (18, 9))


def test_a_vector_that_is_not_finite_is_never_stored(gallery, crowd, monkeypatch):
    gallery.add(crowd.walks("a"), "a")
    monkeypatch.setattr(gallery.model, "features", lambda clips: np.full((1, 44), np.nan))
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
        ("PRAGMA user_version = 3", "newer gaitembed"),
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


def test_a_file_cut_short_is_named(gallery, crowd):
    gallery.add(crowd.walks("a", 30), "a")
    gallery.path.write_bytes(gallery.path.read_bytes()[:50_000])
    with pytest.raises(GaitError, match="cut short"):
        Gallery(gallery.path).info()


def test_spellings_of_a_name_are_one_person_or_a_question(gallery, crowd):
    for spelling in "Jos\xe9", "Jose\u0301", " Jos\xe9 ":
        gallery.add(crowd.walks("a"), spelling)
    assert gallery.subjects == ["Jos\xe9"]
    for spelling in "JOS\xc9", "Jos\u200b\xe9":
        with pytest.raises(GaitError, match="the same person as"):
            gallery.add(crowd.walks("a"), spelling)
    assert gallery.verify("Jose\u0301", crowd.walks("a"))[0].matches[0].subject == "Jos\xe9"
    assert gallery.remove("Jose\u0301 ") == 3


def test_names_that_differ_in_accents_alone_are_a_question(gallery, crowd):
    for name in "Éloïse", "Ré", "कुल", "कल", "ปู", "ป", "かき", "かぎ":
        gallery.add(crowd.walks(name), name)
    with pytest.raises(GaitError, match="'Eloise' the same person as 'Éloïse'"):
        gallery.add(crowd.walks("a"), "Eloise")
    for mistake in lambda: gallery.remove("re"), lambda: gallery.verify("Re", crowd.walks("a")):
        with pytest.raises(GaitError, match="Did you mean 'Ré'"):
            mistake()


def test_a_gallery_that_holds_both_accents_keeps_two_people(tmp_path, people, monkeypatch):
    old, new = Gallery(tmp_path / "old", "gei"), Gallery(tmp_path / "new", "geni")
    with monkeypatch.context() as as_released:
        as_released.setattr(enrolment, "unaccented", str)
        old.add([gaitembed.open(people / "001", "José"), gaitembed.open(people / "002", "Jose")])
    assert new.add(old.path).new == 4
    assert new.add(people / "001", "José").held_already == 2
    assert (new.remove("Jose"), new.subjects) == (2, ["José"])


def two_tracks(crowd, second_person, second_start):
    return {
        "embeddings": np.array([crowd.vector(crowd.walks(each)[0]) for each in ("a", second_person)]),
        "path": ["hall.mp4"] * 2,
        "span": [(1, 50), (26, 100)],
        "track": [1, 2],
        "tracks": [2, 2],
        "seconds": [(0, 2), (second_start, 4)],
    }


def test_tracks_that_walk_at_once_are_not_one_person(gallery, crowd):
    with pytest.raises(GaitError, match=r"track 1 at 0.00-2.00 s and track 2 at 1.00-4.00 s walk at the"):
        gallery.add(two_tracks(crowd, "a", 1), "ann", "all")
    assert not gallery.path.exists()
    assert gallery.add(two_tracks(crowd, "a", 1.7), "ann", "1,2").new == 2
    assert gallery.add(two_tracks(crowd, "b", 1) | {"subject": ["ann", "bob"]}).new == 2


@pytest.mark.parametrize("second", ["a", "b"])
def test_unlike_tracks_of_one_call_get_a_warning(calibrated, crowd, capsys, second):
    assert calibrated.add(two_tracks(crowd, second, 3), "ann", "all").new == 2
    assert ("hall.mp4, track 2, is unlike the walks of 'ann'" in capsys.readouterr().err) == (second == "b")


def test_a_second_person_under_a_taken_name_is_refused_from_the_same_view(calibrated, crowd, capsys):
    def add(person, view, **options):
        calibrated.add(gaitembed.open(crowd.walks(person), "alice", view=view), **options)
        return capsys.readouterr().err

    assert add("alice", "90") == add("alice", "090") == ""
    with pytest.raises(GaitError, match=r"unlike the walks of 'alice' from the same view.*--force"):
        add("bob", "090")
    assert calibrated.counts() == (2, 1)
    assert "unlike the walks of 'alice'" in add("bob", "090", force=True)
    assert "unlike the walks of 'alice'" in add("carol", "000")
    assert "unlike the walks of 'alice'" in add("dan", "")
    assert calibrated.counts() == (5, 1)


@pytest.mark.parametrize("fingerprint", ["source", "NULL"], ids=["now", "as format 1 left it"])
def test_a_source_that_was_replaced_is_not_enrolled_under_the_old_name(tmp_path, people, fingerprint):
    shutil.copytree(people / "001", tmp_path / "people/alice")
    Gallery(tmp_path / "old", "gei").add(tmp_path / "people")
    with closing(sqlite3.connect(tmp_path / "old", isolation_level=None)) as connection:
        connection.execute(f"UPDATE walks SET source = {fingerprint}")
    assert Gallery(tmp_path / "in time", "geni").add(tmp_path / "old").new == 2
    shutil.copytree(people / "002", tmp_path / "people/alice", dirs_exist_ok=True)
    with pytest.raises(GaitError, match="alice was enrolled from"):
        Gallery(tmp_path / "new", "geni").add(tmp_path / "old")
    assert not (tmp_path / "new").exists()


def test_a_gallery_remembers_its_segmenter_which_bears_only_on_video(gallery, crowd):
    def filmed(person, segmenter):
        vector = crowd.vector(crowd.walks(person)[0])
        return {"embeddings": vector, "subject": person, "span": (1, 9), "track": 1, "segmenter": segmenter}

    gallery.add(crowd.walks("a"), "a")
    assert gallery.info()["segmenter"] is None
    gallery.add(filmed("b", "background"))
    other = Gallery(gallery.path, segmenter="neural")
    other.add(crowd.walks("c"), "c")
    assert gallery.info()["segmenter"] == "background"
    for either in gallery, other:
        with pytest.raises(GaitError, match="--segmenter"):
            either.add(filmed("d", "neural"))


@pytest.mark.parametrize(
    ("shown", "views", "warnings"),
    [
        ("aaa", ["", "", ""], 0),
        ("ab", ["", ""], 1),
        ("abab", ["90", "090", "90", "90"], 1),
        ("ab", ["0", "90"], 0),
    ],
)
def test_a_new_persons_recordings_are_compared_within_a_view(
    calibrated, crowd, capsys, shown, views, warnings
):
    walks = [gaitembed.open(crowd.walks(each), view=view) for each, view in zip(shown, views, strict=True)]
    assert calibrated.add(walks, "Dave Lee").new == len(shown)
    notes = capsys.readouterr().err
    assert notes.count("is unlike the walks of 'Dave Lee'") == warnings
    assert notes.count(f"`gaitembed remove {calibrated.path} 'Dave Lee'`") == warnings


def test_recordings_that_are_seen_from_two_directions_are_not_compared(calibrated, crowd, capsys):
    (side,), (front,) = crowd.walks("a"), crowd.walks("b")
    front[8:] = next(read_clips(walk_masks(0, 0, 0, 0, 25), calibrated.model.preprocessing)).energy[8:]
    calibrated.add([side, front], "dave")
    assert "unlike" not in capsys.readouterr().err
