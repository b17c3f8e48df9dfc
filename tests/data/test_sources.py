import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from data.blocks import (
    STANDARD,
    blocks,
    clip_of,
    energy_image,
    labels,
    save,
    save_people,
    save_pickle,
    save_walk,
    touch,
)

from gaitembed import GaitError
from gaitembed.data.reader import read_clips
from gaitembed.data.sources import open_source

PEOPLE = [("ann", "", "a"), ("ann", "", "b"), ("bob", "", "a"), ("bob", "", "b")]
PUBLISHED = [
    ("Silhouette_090-01/00007/0001.png", "oumvlp", ("00007", "090", "01")),
    ("GEI/270-00/00007.png", "oumvlp", ("00007", "270", "00")),
    ("00007/01/015/015.pkl", "oumvlp", ("00007", "015", "01")),
    ("fyc/45_3/fyc-45_3-001.png", "casia-a", ("fyc", "45", "3")),
    ("001/bg-01/018/001-bg-01-018-001.png", "casia-b", ("001", "018", "bg-01")),
    ("gei/001/nm-05/001-nm-05-090.png", "casia-b", ("001", "090", "nm-05")),
    ("001/cl-02/180/180.pkl", "casia-b", ("001", "180", "cl-02")),
    ("ann/monday/door/door.pkl", "opengait", ("ann", "door", "monday")),
]


@pytest.mark.parametrize(("file", "layout", "expected"), PUBLISHED)
def test_a_published_layout_is_known_from_above_and_from_inside(tmp_path, file, layout, expected):
    root = touch(tmp_path / "downloads/set", file)
    for source in (tmp_path, *(root / part for part in Path(file).parents)):
        table = open_source(source)
        assert (table.layout, labels(table), table.simulated) == (layout, [expected], False)


def test_a_copied_casia_walk_keeps_its_labels(tmp_path):
    touch(tmp_path, "query/90_2/zl-90_2-001.png", "visitor/075-nm-05-090-033.png")
    assert labels(open_source(tmp_path / "query/90_2")) == [("zl", "90", "2")]
    assert labels(open_source(tmp_path / "visitor")) == [("075", "090", "nm-05")]


def test_own_people_among_casia_a_are_not_lost(tmp_path):
    touch(tmp_path, "fyc/00_1/fyc-00_1-001.png", "zoe/monday/1.png")
    assert open_source(tmp_path).subjects == ["fyc", "zoe"]


def test_raw_silhouettes_are_preferred_to_the_energy_images_beside_them(tmp_path):
    touch(tmp_path, "GEI/000-00/00001.png", "Silhouette_000-00/00001/0001.png", "docs/figure.png")
    assert [walk.path for walk in open_source(tmp_path).walks] == [str(tmp_path / "Silhouette_000-00/00001")]


@pytest.mark.parametrize("pattern", ["Silhouette_000-00/{:05d}/0001.png", "ann/walk{}/0001.png"])
def test_listing_does_not_open_the_walks(tmp_path, monkeypatch, pattern):
    touch(tmp_path, *(pattern.format(number) for number in range(200)))
    opened, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.append(path) or scandir(path))
    assert len(open_source(tmp_path).walks) == 200
    assert len(opened) < 60


def test_plain_folders_and_their_parts(tmp_path, monkeypatch):
    save_people(tmp_path / "above/人 [2024] (é)")
    monkeypatch.chdir(tmp_path / "above")
    table = open_source("人 [2024] (é)")
    assert (table.layout, labels(table)) == ("folders", PEOPLE)
    assert table.walks[0].path == str(tmp_path / "above/人 [2024] (é)/ann/a")
    assert len(list(read_clips(table, STANDARD))) == 4
    assert open_source(tmp_path).walks == table.walks
    assert labels(open_source(table.root / "bob")) == [("", "", "a"), ("", "", "b")]
    assert labels(open_source(table.root / "bob/a")) == [("", "", "a")]


@pytest.mark.parametrize(
    ("files", "subjects"),
    [
        (["walk1/1.png", "Walk 2/1.png"], ["ann"]),
        (["take1.mp4", "view090-02.mp4"], ["ann"]),
        (["d1.mp4", "d2.mp4"], []),
        (["alice.mp4", "bob.mp4"], []),
        (["alice/1.png", "bob/1.png"], []),
    ],
)
def test_names_that_may_be_of_walks_or_of_people_give_no_subject(tmp_path, files, subjects):
    table = open_source(touch(tmp_path / "ann", *files))
    assert (len(table.rows), table.subjects) == (2, subjects)


def test_a_walk_folder_can_name_its_view(tmp_path):
    assert labels(open_source(touch(tmp_path, "07/view090-02/1.png"))) == [("07", "090", "02")]


def test_clutter_is_ignored_and_frames_go_in_numeric_order(tmp_path):
    walk = save_walk(tmp_path / "ann/a", name="frame{}.png")
    touch(
        tmp_path, "notes.txt", ".cache/x/1.png", "__MACOSX/ann/a/1.png", "ann/.DS_Store", "ann/portrait.jpg"
    )
    touch(walk, "._frame1.png", "Thumbs.db", "frame1_pose.txt")
    save(walk / "preview.png", blocks()[0])
    np.testing.assert_array_equal(clip_of(tmp_path).frames, clip_of(blocks()).frames)


def test_energy_images_are_walks_by_themselves(tmp_path):
    for name in (
        "loose/ann.png",
        "loose/bob.png",
        "people/ann/a.png",
        "people/ann/b.png",
        "people/bob/a.png",
    ):
        save(tmp_path / name, energy_image())
    assert labels(open_source(tmp_path / "loose")) == [("", "", "ann"), ("", "", "bob")]
    assert labels(open_source(tmp_path / "people")) == PEOPLE[:3]


def test_a_folder_of_aligned_frames_is_one_walk(tmp_path):
    assert len(clip_of(save_walk(tmp_path, clip_of(blocks(), STANDARD).frames)).frames) == 12


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no walks under.*Expected <person>/<walk>/<frames>.*found no files"),
        (["a/1/x.json", "a/1/y.json"], "found only 2 .json files. Convert.*masks to PNG"),
        (["Silhouette_000-00.7z", "Silhouette_000-01.7z"], r"2 \.7z archives\. Unpack them first.*7z x"),
        (["silh/001.tar.gz"], r"tar -xf 001\.tar\.gz"),
        (
            ["train/ann/a/1.png", "test/bob/a/1.png"],
            "cannot tell.*found test/bob/a/1.png and train/ann/a/1.png",
        ),
        (["one/fyc/00_1/1.png", "two/zl/00_1/1.png"], "cannot tell"),
        (["a/fyc/00_1/1.png", "mine/ann/a/1.png"], "cannot tell"),
    ],
)
def test_a_folder_without_clear_walks_says_what_it_holds(tmp_path, files, message):
    with pytest.raises(GaitError, match=message):
        open_source(touch(tmp_path, *files))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("GaitDatasetB-silh.zip", "unzip GaitDatasetB-silh.zip"),
        ("list.xlsx", "saved as CSV"),
        ("model.safetensors", "is not a source"),
    ],
)
def test_a_file_that_is_no_source_is_named(tmp_path, name, message):
    with pytest.raises(GaitError, match=message):
        clip_of(touch(tmp_path, name) / name)


def test_archives_that_are_still_packed_are_noted(tmp_path, capsys):
    touch(tmp_path, "Silhouette_000-00/00001/0001.png", "Silhouette_000-00.7z", "Silhouette_015-00.7z")
    open_source(tmp_path)
    assert "7z x Silhouette_015-00.7z" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "Sequence 00 is the probe, 01 the gallery.\r\n\r\nTraining ID,Testing ID\r\n1,2\r\n3,4\r\n,5\r\n",
        "\ufefftrain;test\n00001;00002\n3;4\n;5\n;\n",
        "1, 2\n3, 4\n, 5",
        "Testing,Training\n2,1\n4,3\n5,\n",
        "train,test\n,5\n1,2\n3,4\n",
        ",train,test\n0,1.0,2\n1,3.0,4\n2,,5\n",
    ],
)
def test_the_id_list_of_oumvlp(tmp_path, text):
    touch(tmp_path, "GEI/000-00/00001.png").joinpath("ID_list.csv").write_bytes(text.encode())
    table = open_source(tmp_path)
    assert (table.split.train, table.split.test) == ({"00001", "00003"}, {"00002", "00004", "00005"})


def test_oulp_views_are_inclusive_ranges_of_one_walk(tmp_path):
    masks = clip_of(blocks(20), STANDARD).frames
    save_walk(tmp_path / "OULP-C1V2_NormalizedSilhouette(88x128)/Seq01/0000024", masks, "{:08d}.png", first=5)
    lists = tmp_path / "OULP-C1V2_SubjectIDList(FormatVersion1.0)"
    lists.mkdir()
    (lists / "IDList_OULP-C1V2-A-55_probe.csv").write_text("24,1,6,9,extra\n0000099,1,1,5\n")
    (lists / "IDList_OULP-C1V2-A-85_Probe.csv").write_text("0000024,1,20,30\n")
    (lists / "IDList_OULP-C1V2-A-All_Probe.csv").write_text("0000024,1,5,24\n")
    table = open_source(tmp_path)
    assert (table.layout, labels(table)) == ("oulp", [("0000024", "55", "01"), ("0000024", "85", "01")])
    first, second = read_clips(table, STANDARD)
    np.testing.assert_array_equal(first.frames, masks[1:5])
    np.testing.assert_array_equal(second.frames, masks[15:])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_an_opengait_tree_with_its_partition(tmp_path, protocol):
    frames = clip_of(blocks(), STANDARD).frames
    save_pickle(
        tmp_path / "pkl/a/x/0/0-aligned-sils.pkl", np.pad(frames, ((0, 0), (0, 0), (10, 10))), protocol
    )
    save_pickle(tmp_path / "pkl/a/x/0/0-a-ratios.pkl", np.ones(12))
    (tmp_path / "split.json").write_text(json.dumps({"TRAIN_SET": ["a"], "TEST_SET": ["b"]}))
    table = open_source(tmp_path)
    assert (table.split.train, table.split.test) == ({"a"}, {"b"})
    np.testing.assert_array_equal(clip_of(tmp_path).frames, frames)


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(GaitError, match=r"asks to run \w+\.mkdir"):
        clip_of(save_pickle(tmp_path / "0.pkl", Trap()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(blocks())[:900], "cannot be decoded"),
        (pickle.dumps(np.array([None])), "values of type O"),
    ],
    ids=["cut-short", "objects"],
)
def test_an_unusable_pickle_is_named(tmp_path, content, cause):
    (tmp_path / "0.pkl").write_bytes(content)
    with pytest.raises(GaitError, match=rf"0\.pkl.*{cause}"):
        clip_of(tmp_path / "0.pkl")


def test_real_casia_a(casia_a, tmp_path):
    table = open_source(casia_a)
    assert (table.layout, len(table.walks)) == ("casia-a", 12 * len(table.subjects))
    clip = clip_of(shutil.copytree(table.walks[0].path, tmp_path / "visitor"))
    assert (clip.walk.subject, clip.walk.view, clip.walk.sequence) == (table.subjects[0], "00", "1")
    assert len(clip.frames) > 37


def test_masks_are_read_without_the_video_decoder_or_torch(tmp_path):
    script = (
        "import sys; from gaitembed.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "assert not {'av', 'torch', 'gaitembed.video.extraction'} & set(sys.modules)"
    )
    command = ["prepare", save_walk(tmp_path / "walk"), "--out", tmp_path / "store"]
    subprocess.run([sys.executable, "-c", script, *command], check=True, capture_output=True)


def test_a_closed_video_file_is_named_as_such(tmp_path):
    (tmp_path / "hall.mp4").touch()
    with (tmp_path / "hall.mp4").open("rb") as file:
        table = open_source(file)
    with pytest.raises(GaitError, match=r"hall\.mp4: it has been closed\. Keep it open"):
        list(read_clips(table, STANDARD))
