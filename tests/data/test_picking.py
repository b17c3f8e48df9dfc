import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from video.scenes import BLUE, RED, Walker, masks, paint, save

import gaitembed
from gaitembed import GaitError, Gallery
from gaitembed.cli import main
from gaitembed.data.reader import read_clips
from gaitembed.data.store import Store
from gaitembed.walks.preprocessing import Preprocessing


def clips(source):
    return list(read_clips(source, Preprocessing(), segmenter="background"))


def two_passes(path, first, second, clothes=RED, view=270):
    walkers = [Walker(masks(first, 90, 36)), Walker(masks(second, view, 36), 52, clothes)]
    return save(path, paint(walkers, 88))


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """Ann passes twice. Bob passes, and then a bystander."""
    root = tmp_path_factory.mktemp("videos") / "people"
    two_passes(root / "ann" / "hall.mp4", 0, 0)
    two_passes(root / "bob" / "hall.mp4", 1, 2, BLUE)
    return root


def stouter(walk):
    return np.array([cv2.dilate(mask, np.ones((1, 7))) for mask in walk])


def run(*arguments):
    return CliRunner().invoke(
        main, [*map(str, arguments), "--segmenter", "background"], catch_exceptions=False
    )


def enrolled(gallery):
    return [(walk.subject, walk.span, walk.extra["track"]) for walk in gaitembed.open(gallery).walks]


ANN = [("ann", (1, 36), "1"), ("ann", (53, 88), "1")]
BOB = [("bob", (1, 36), "1")]


@pytest.mark.parametrize(
    "walkers",
    [
        pytest.param(lambda: [Walker(masks()), Walker(masks(0, 270), 60, BLUE)], id="other clothes"),
        pytest.param(lambda: [Walker(masks()), Walker(stouter(masks(0, 270)), 60)], id="other build"),
        pytest.param(lambda: [Walker(masks()), Walker(masks(1, 270)[:16], 60, BLUE)], id="gives no walk"),
        pytest.param(lambda: [Walker(masks()[:25]), Walker(masks()[25:], 25, BLUE)], id="takes their place"),
    ],
)
def test_a_second_person_takes_the_name_off_every_walk(tmp_path, walkers):
    save(tmp_path / "people" / "ann" / "hall.mp4", paint(walkers(), 110))
    assert {clip.walk.subject for clip in clips(tmp_path / "people")} == {""}


def test_index_adds_the_lone_walker_and_asks_about_the_other_video(people, tmp_path):
    gallery, bob = tmp_path / "g", people / "bob" / "hall.mp4"
    asked = run("index", people, "--out", gallery, "--model", "gei")
    assert asked.exit_code == 1
    assert f"{bob} has 2 tracks" in asked.stderr
    assert "track 2 at 2.08-3.48 s" in asked.stderr
    assert "--preview DIR --segmenter background`" in asked.stderr
    assert "manifest" not in asked.stderr
    assert enrolled(gallery) == ANN
    assert run("index", bob, "--out", gallery, "--subject", "bob").exit_code == 1
    assert run("index", bob, "--out", gallery, "--subject", "bob", "--track", "1").exit_code == 0
    assert enrolled(gallery) == ANN + BOB

    lines = run("search", gallery, bob, "--json").stdout.splitlines()
    first, second = map(json.loads, lines)
    assert (first["span"], second["span"]) == ([1, 36], [53, 88])
    assert (first["matches"][0]["subject"], first["matches"][0]["distance"]) == (
        "bob",
        pytest.approx(0, abs=1e-3),
    )

    assert run("index", gallery, "--out", tmp_path / "again", "--model", "gei").exit_code == 0
    assert enrolled(tmp_path / "again") == ANN + BOB


def test_a_pick_that_the_gallerys_own_segmenter_numbered_is_told(people, tmp_path, capsys):
    video = people / "bob" / "hall.mp4"
    Gallery(tmp_path / "g", "gei", segmenter="background").add(video, "bob", 1)
    assert "you picked" not in capsys.readouterr().err
    assert Gallery(tmp_path / "g").add(video, "cy", 2).new == 1
    told = "you picked track 2 at 2.08-3.48 s, as numbered by this gallery's segmenter, background"
    assert told in capsys.readouterr().err


def test_someone_who_gave_no_walk_is_not_passed_over_in_silence(tmp_path, capsys):
    video = save(tmp_path / "a.mp4", paint([Walker(masks()), Walker(masks(1, 270)[:16], 60, BLUE)], 110))
    gallery = Gallery(tmp_path / "g", "gei", segmenter="background")
    gallery.add(video, "ann", 1)
    gallery.search(gaitembed.open(video, track=1))
    assert "not judged" not in capsys.readouterr().err
    gallery.verify("ann", video)
    notes = capsys.readouterr().err
    assert f"{video}: track 2 gave no usable walk and was not judged." in notes
    assert "once for each person" in notes
    assert "of 110 frames" not in notes


def test_all_tracks_on_the_users_word(people, tmp_path):
    with Gallery(tmp_path / "g", "gei", segmenter="background") as gallery:
        assert gallery.add(people, track="all").new == 4


@pytest.mark.parametrize(
    ("source", "track", "cause"),
    [
        ("bob/hall.mp4", 3, r"no walk on the chosen track \(track 3; there are track 1 at 0.00-1.40 s"),
        ("bob/hall.mp4", 3, "--preview DIR --segmenter background`"),
        ("bob/hall.mp4", "first", "not a choice of tracks"),
        ("", 1, "one recording, and there are 2"),
    ],
)
def test_a_pick_that_fits_nothing_enrols_nobody(people, tmp_path, source, track, cause):
    with (
        Gallery(tmp_path / "g", "gei", segmenter="background") as gallery,
        pytest.raises(GaitError, match=cause),
    ):
        gallery.add(people / source, "bob", track)
    assert not (tmp_path / "g").exists()


def test_a_manifest_names_each_track(people, tmp_path):
    video = people / "bob" / "hall.mp4"
    (tmp_path / "list.csv").write_text(f"path,subject,track,site\n{video},cy,2,hall\n{video},bob,1,hall\n")
    walks = [clip.walk for clip in clips(tmp_path / "list.csv")]
    assert [(walk.subject, walk.span) for walk in walks] == [("cy", (53, 88)), ("bob", (1, 36))]
    assert walks[0].extra["site"] == "hall"


def test_an_open_file_can_be_picked_from_twice_and_read_again(people):
    with (people / "bob" / "hall.mp4").open("rb") as file:
        table = gaitembed.open([gaitembed.open(file, "cy", track=2), gaitembed.open(file, "bob", track=1)])
        for _ in range(2):
            walks = [clip.walk for clip in clips(table)]
            assert [(walk.subject, walk.span) for walk in walks] == [("cy", (53, 88)), ("bob", (1, 36))]


def test_a_store_keeps_the_walks_apart_and_the_bystander_nameless(people, tmp_path):
    store, preview = tmp_path / "store", tmp_path / "preview"
    prepared = run("prepare", people, "--out", store, "--preview", preview)
    assert "More than one person may be in 1 of the recordings" in prepared.stderr
    opened = Store.open(store)
    assert [(walk.subject, walk.span) for walk in opened.table.walks] == [
        (subject, span) for subject in ("ann", "") for span in ((1, 36), (53, 88))
    ]
    written = sorted((preview / "bob/hall.mp4-preview/track-2/frames-53-88").iterdir())
    np.testing.assert_array_equal([cv2.imread(str(file), 0) for file in written], opened.frames[-36:])
    sheet = cv2.imread(str(preview / "bob/hall.mp4-preview/sheet-1.png")).astype(int)
    redness = [(row[..., 2] - row[..., 0]).mean() for row in np.split(sheet, 2)]
    assert redness[0] > 0 > redness[1]

    bob = opened.table.select(lambda walk: not walk.subject)
    with Gallery(tmp_path / "g", "gei", segmenter="background") as gallery:
        with pytest.raises(GaitError, match="pick the walker"):
            gallery.add(bob, "bob")
        gallery.add(bob, "bob", track=1)
    assert enrolled(tmp_path / "g") == BOB


def test_embedding_gives_a_row_for_each_walk_whoever_it_is(people):
    assert len(gaitembed.load("gei").embed(people / "bob" / "hall.mp4", segmenter="background")) == 2


def test_a_gallery_finds_its_walks_in_photographs_again_or_says_they_have_changed(tmp_path):
    folder = tmp_path / "photographs"
    folder.mkdir()

    def photograph(walkers):
        for number, frame in enumerate(paint(walkers, 88), 101):
            cv2.imwrite(str(folder / f"{number}.jpg"), frame)

    walkers = [Walker(masks(0, 90, 36)), Walker(masks(0, 270, 36), 52)]
    photograph(walkers)
    with Gallery(tmp_path / "g", "gei", segmenter="background") as gallery:
        gallery.add(folder, "ann")
        again = gallery.search(tmp_path / "g")
        assert [(result.span, result.matches[0].span) for result in again] == [
            ((101, 136),) * 2,
            ((153, 188),) * 2,
        ]
        photograph([Walker(masks(0, 90, 36), 25)])
        with pytest.raises(GaitError, match="replaced or changed since ann was enrolled"):
            gallery.search(tmp_path / "g")
