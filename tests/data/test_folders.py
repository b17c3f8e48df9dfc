import os

import numpy as np
import pytest
from click.testing import CliRunner
from data.blocks import ROBUST, blocks, clip_of, labels, save_people, save_walk, touch
from PIL import Image

import gaitembed
from gaitembed import GaitError
from gaitembed.cli import main
from gaitembed.data.decoding import files_of
from gaitembed.data.reader import read_clips
from gaitembed.walks.table import Recording, Walk


@pytest.mark.parametrize(
    ("walks", "expected"),
    [
        (["ann/cam1/seq0/1.png", "bob/cam2/seq0/1.png"], [("ann", "cam1", "seq0"), ("bob", "cam2", "seq0")]),
        (["ann/door/a/1.png", "bob/door/b/1.png"], [("ann", "door", "a"), ("bob", "door", "b")]),
        (["ann/door/a.mp4", "bob/door/b.dav"], [("ann", "door", "a"), ("bob", "door", "b")]),
        (["ann/01/000/1.png", "bob/01/045/1.png"], [("ann", "000", "01"), ("bob", "045", "01")]),
        (["ann/1/45/1.png", "bob/1/90/1.png"], [("ann", "45", "1"), ("bob", "90", "1")]),
        (["ann/45/1/1.png", "bob/45/2/1.png"], [("ann", "45", "1"), ("bob", "45", "2")]),
        (["ann/view045/a/1.png"], [("ann", "045", "a")]),
        (
            ["ann/nm-01/090/1.png", "bob/walk2/cam1/1.png"],
            [("ann", "090", "nm-01"), ("bob", "cam1", "walk2")],
        ),
        (["ann/day1/a/1.png", "ann/day2/a/1.png"], [("ann", "", "day1/a"), ("ann", "", "day2/a")]),
        (
            ["ann/a/1.png", "bob/a/1.png", "cy/cam1/a/1.png"],
            [("ann", "", "a"), ("bob", "", "a"), ("cy", "cam1", "a")],
        ),
    ],
)
def test_a_level_between_person_and_walk(tmp_path, walks, expected):
    assert labels(gaitembed.open(touch(tmp_path, *walks))) == expected


def test_the_folder_of_one_person_with_cameras(tmp_path):
    table = gaitembed.open(touch(tmp_path / "ann", "cam1/seq0/1.png", "cam2/seq0/1.png"))
    assert labels(table) == [("ann", "cam1", "seq0"), ("ann", "cam2", "seq0")]


@pytest.mark.parametrize("walk", ["{}/1.png", "{}.mp4"])
def test_walks_above_people_are_read_that_way_with_a_note(tmp_path, capsys, walk):
    touch(
        tmp_path, *(f"{top}/{walk.format(name)}" for top in ("view090-01", "cam2") for name in ("001", "ann"))
    )
    expected = [(name, *rest) for name in ("001", "ann") for rest in (("cam2", "cam2"), ("090", "01"))]
    assert labels(gaitembed.open(tmp_path)) == expected
    assert "Reading <walk>/<person>" in capsys.readouterr().err


@pytest.mark.parametrize(
    "walks",
    [
        ("walk1/ann", "walk1/bob"),
        ("gallery/ann", "probe2/ann"),
        ("2024-05-01/1", "2024-05-02/1"),
        ("bag/ann", "coat/ann", "umbrella/ann"),
    ],
)
def test_where_that_is_in_doubt_they_are_still_not_taken_for_people(tmp_path, walks):
    with pytest.raises(GaitError, match=f"not people, as in {walks[0]}.*<person>/<walk>"):
        gaitembed.open(touch(tmp_path, *(f"{walk}/1.png" for walk in walks)))


def test_nobody_is_left_out_in_silence(tmp_path, capsys):
    touch(
        save_people(tmp_path),
        "bob/night.xyz",
        "bob/walk.pt",
        "cy/a.zip",
        "di/portrait.jpg",
        "ed.mp4",
        "ann/notes.txt",
    )
    assert gaitembed.open(tmp_path).subjects == ["ann", "bob"]
    notes = capsys.readouterr().err
    assert (
        f"not read: {tmp_path / 'bob/night.xyz'}, {tmp_path / 'bob/walk.pt'}. Convert video with `ffmpeg"
        in notes
    )
    assert f"in no person's folder: {tmp_path / 'ed.mp4'}" in notes
    assert f"no walk in {tmp_path / 'cy'}, {tmp_path / 'di'}" in notes
    assert "unzip a.zip" in notes
    assert "notes.txt" not in notes


@pytest.mark.parametrize("suffix", ["HEIC", "pt"])
def test_frames_in_a_format_that_is_not_read_are_named(tmp_path, capsys, suffix):
    touch(save_people(tmp_path), *(f"cy/burst/IMG_{number:04}.{suffix}" for number in range(12)))
    assert len(list(read_clips(tmp_path, ROBUST))) == 4
    assert (
        f"burst: in a format that is not read ({suffix}). Export photographs as JPEG"
        in capsys.readouterr().err
    )


def test_video_and_photographs_are_recordings_and_masks_are_walks(tmp_path):
    noise = np.random.default_rng(0).integers(60, 200, (12, 40, 40, 3), np.uint8)
    save_walk(tmp_path / "ann/a")
    save_walk(tmp_path / "ann/b", noise)
    first, *others = map(Image.fromarray, noise)
    first.save(touch(tmp_path, "ann/c.h264") / "ann/d.gif", save_all=True, append_images=others)
    table = gaitembed.open(tmp_path)
    assert [type(row) for row in table.rows] == [Walk, Recording, Recording, Recording]
    assert (len(table.walks), len(table.recordings)) == (1, 3)


@pytest.mark.parametrize("links", [{"ann/again": "."}, {"all": "."}, {"ann/a/up": "..", "ann/a/up2": ".."}])
def test_a_link_back_is_refused(tmp_path, links):
    touch(tmp_path / "people", "ann/a/1.png", "bob/a/1.png")
    for link, target in links.items():
        (tmp_path / "people" / link).symlink_to(tmp_path / "people" / target)
    with pytest.raises(GaitError, match="is a link back"):
        gaitembed.open(tmp_path / "people")


def test_links_that_reach_one_folder_in_millions_of_ways_are_followed_once(tmp_path):
    for level in range(8):
        (tmp_path / str(level)).mkdir()
    for level in range(7):
        for link in range(12):
            (tmp_path / f"{level}/{link}").symlink_to(tmp_path / str(level + 1))
    with pytest.raises(GaitError, match="no walks under"):
        gaitembed.open(tmp_path / "0")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_named_and_never_waited_for(tmp_path, capsys):
    os.mkfifo(save_walk(tmp_path / "walk") / "000.png")
    np.testing.assert_array_equal(clip_of(tmp_path / "walk").frames, clip_of(blocks()).frames)
    assert "000.png" in capsys.readouterr().err
    for name in ("a.pkl", "a.npy", "a.mp4"):
        (tmp_path / name[2:]).mkdir()
        os.mkfifo(tmp_path / name[2:] / name)
        with pytest.raises(GaitError, match="cannot be decoded"):
            clip_of(tmp_path / name[2:])
        with pytest.raises(GaitError, match="a pipe or a device"):
            clip_of(tmp_path / name[2:] / name)


def test_terminal_escapes_stay_text(tmp_path):
    clear = "\x1b[2J"
    save_walk(tmp_path / "a")
    save_walk(tmp_path / f"short{clear}", blocks(3))
    (tmp_path / "list.csv").write_text(f"path,subject,view,x{clear}\na,1,{clear},1\nshort{clear},1,,\n")
    for command in (
        ["info", "list.csv"],
        ["prepare", "list.csv", "--out", str(tmp_path / f"store{clear}")],
        ["prepare", f"short{clear}", "--out", str(tmp_path / "none")],
    ):
        output = (
            CliRunner()
            .invoke(main, [command[0], str(tmp_path / command[1]), *command[2:]], color=True)
            .output
        )
        assert "\x1b" not in output
        assert r"\x1b[2J" in output


@pytest.mark.parametrize("tops", ["normal coat bag", "nm bg cl", "left right front"])
def test_conditions_above_people_are_not_people(tmp_path, tops):
    touch(tmp_path, *(f"{top}/{name}/1.png" for top in tops.split() for name in ("ann", "bob")))
    assert gaitembed.open(tmp_path).subjects == ["ann", "bob"]


@pytest.mark.parametrize("names", ["0 0.04 0.08 0.12 0.2 1 1.04 10", "1.1 1.2 1.9 1.10 1.11 2.1"])
def test_frames_named_by_time_or_by_two_counts_are_in_order(tmp_path, names):
    files = [f"{name}.png" for name in names.split()]
    assert files_of(Walk(str(touch(tmp_path, *files)))) == [str(tmp_path / file) for file in files]


def test_a_second_series_of_frames_is_never_dropped(tmp_path):
    save_walk(save_walk(tmp_path / "walk", blocks(10), "ann_{}.png"), blocks(16), "bob_{}.png")
    np.savez(tmp_path / "walk.npz", ann=blocks(10), bob=blocks(16))
    for name in ("walk", "walk.npz"):
        with pytest.raises(GaitError, match=r"several series.*ann.*bob"):
            clip_of(tmp_path / name)


def test_masks_beside_their_photographs_are_read(tmp_path):
    photographs = np.random.default_rng(0).integers(60, 200, blocks(12).shape, np.uint8)
    save_walk(save_walk(tmp_path / "both", photographs, "frame_{}.png"), blocks(12), "mask_{}.png")
    alone = save_walk(tmp_path / "alone", blocks(12), "mask_{}.png")
    assert np.array_equal(clip_of(tmp_path / "both").frames, clip_of(alone).frames)


def test_a_broken_link_is_called_one(tmp_path, capsys):
    (save_people(tmp_path) / "ann/c").symlink_to(tmp_path / "gone")
    gaitembed.open(tmp_path)
    assert capsys.readouterr().err.endswith(f"links that lead nowhere: {tmp_path / 'ann/c'}.\n")
