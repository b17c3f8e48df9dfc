import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from data.blocks import ROBUST, STANDARD, blocks, clip_of, energy_image, labels, save, save_people, save_walk

from gaitembed import GaitError
from gaitembed.data.reader import read_clips
from gaitembed.data.sources import open_source
from gaitembed.data.store import Store, prepare, preparing, store_of, write_store
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk


@pytest.fixture
def people(tmp_path):
    return save_people(tmp_path / "people")


@pytest.fixture
def pack(people, tmp_path):
    return lambda name="store": prepare(open_source(people), tmp_path / name, ROBUST)


@pytest.fixture
def decoded(monkeypatch):
    """The walks that `prepare` decodes."""
    seen, decode = [], preparing.decode_rows

    def watched(walks, reading):
        seen.extend(walk.subject + walk.sequence for walk in walks)
        return decode(walks, reading)

    monkeypatch.setattr(preparing, "decode_rows", watched)
    return seen


def assert_same(store, other):
    assert (store.table.walks, store.fingerprint) == (other.table.walks, other.fingerprint)
    for name in ("frames", "energy", "starts", "lengths"):
        np.testing.assert_array_equal(getattr(store, name), getattr(other, name))


def test_a_store_holds_each_walks_frames_and_their_mean(pack, people):
    store = pack()
    assert (store.lengths.tolist(), store.starts.tolist()) == ([12, 13, 12, 13], [0, 12, 25, 37])
    assert store.table.walks == open_source(people).walks
    np.testing.assert_array_equal(store.frames[37:], clip_of(blocks(13, 16)).frames)
    assert np.abs(store.energy[3] - store.frames[37:].mean(0)).max() <= 0.5
    assert not any(path.stat().st_mode & 0o077 for path in (store.path, *store.path.iterdir()))
    assert len(pickle.dumps(store)) < 1000


def test_a_selection_is_read_from_the_store_alone(pack, people, tmp_path):
    store = pack()
    shutil.rmtree(people)
    table = open_source(store.path).select(lambda walk: walk.subject == "bob")
    assert (table.layout, store_of(table).fingerprint) == ("folders", store.fingerprint)
    np.testing.assert_array_equal(next(read_clips(table, ROBUST)).frames, clip_of(blocks(12, 16)).frames)
    assert [clip.frames for clip in read_clips(table, ROBUST, frames=False)] == [None, None]
    np.testing.assert_array_equal(prepare(table, tmp_path / "part", ROBUST).frames, store.frames[25:])
    with pytest.raises(GaitError, match=r"prepared with robust.*needs standard"):
        next(read_clips(table, STANDARD))


def test_faults_are_skipped_and_summed_up_once(pack, people, capsys):
    (people / "ann/b/005.png").write_bytes(b"\x89PNG broken")
    save_walk(people / "bob/short", np.concatenate([blocks(4), 0 * blocks(7)]))
    (people / "bob/empty").mkdir()
    assert [len(clip.frames) for clip in read_clips(open_source(people), ROBUST)] == [12, 12, 12, 13]
    summary = capsys.readouterr().err
    assert "Skipped 2 of 6 walks: 1 no frames; 1 fewer than 10 usable frames." in summary
    assert f"{people / 'ann/b'}: 1 of 13 frames was left out (cannot be decoded)." in summary
    assert f"cannot be decoded:\n  {people / 'ann/b/005.png'}" in summary
    assert pack().lengths.tolist() == [12, 12, 12, 13]
    assert capsys.readouterr().err == summary


def test_no_usable_walk_is_an_error_and_leaves_the_folder_free(pack, tmp_path):
    for name in ("ann/a", "bob/a"):
        save_walk(tmp_path / "short" / name, blocks(3))
    with pytest.raises(GaitError, match=r"none of the 2 walks is usable \(2 fewer than 10"):
        prepare(open_source(tmp_path / "short"), tmp_path / "store", ROBUST)
    assert len(pack().lengths) == 4


def test_a_rerun_decodes_only_what_changed(pack, people, decoded):
    before = pack()
    decoded.clear()
    assert_same(pack(), before)
    assert decoded == []
    save(people / "ann/b/003.png", blocks(3, 20)[2])
    shutil.rmtree(people / "bob/a")
    save_walk(people / "al/a")
    after = pack()
    assert sorted(decoded) == ["ala", "annb"]
    assert after.fingerprint != before.fingerprint
    assert_same(after, pack("fresh"))
    assert len(list(after.path.glob("frames*"))) == 1


def test_a_kill_costs_only_the_unfinished_walks(pack, tmp_path, decoded, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(preparing, "track", lambda items, name, total: interrupted(items, name))
        pack()
    with pytest.raises(GaitError, match="unfinished"):
        Store.open(tmp_path / "store")
    for pattern in ("frames*", "journal*"):  # as if the fourth walk were half written
        with next((tmp_path / "store").glob(pattern)).open("ab") as file:
            file.write(b'["ab')
    decoded.clear()
    resumed = pack()
    assert decoded == ["bobb"]
    assert_same(resumed, pack("fresh"))


def interrupted(items, name):
    items = list(items)
    if name == "Preparing":
        yield from items[:3]
        raise KeyboardInterrupt
    yield from items


@pytest.mark.parametrize("pattern", ["frames*", "energy*", "table*"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_file_cut_short_is_named_and_then_repaired(pack, pattern, kept):
    file = next(pack().path.glob(pattern))
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(GaitError, match=f"{file.name} is missing, empty or cut short"):
        open_source(file.parent)
    assert_same(pack(), pack("fresh"))


@pytest.mark.parametrize("pattern", ["frames*", "energy*", "table*"])
def test_a_flipped_bit_is_found_and_then_repaired(pack, pattern):
    file = next(pack().path.glob(pattern))
    content = bytearray(file.read_bytes())
    content[content.rindex(b"bob") if pattern == "table*" else -700] ^= 1
    file.write_bytes(content)
    with pytest.raises(GaitError, match=f"{file.name} .* damaged"):
        list(read_clips(file.parent, ROBUST))
    with pytest.raises(GaitError, match="damaged"):
        Store.open(file.parent).verify()
    assert_same(pack(), pack("fresh"))


def test_a_large_store_is_checked_as_it_is_read(pack, people, monkeypatch):
    monkeypatch.setattr("gaitembed.data.store.reading._CHECKED_PROMPTLY", 20 * 64 * 44)  # two of its walks
    path, window = pack().path, np.empty((3, 64, 44), np.uint8)
    frames = np.memmap(Store.open(path).frames.filename, np.uint8).reshape(-1, 64, 44)
    frames[49, 5, 5] ^= 1
    store = prepare(open_source(people), path, ROBUST, promptly=True)
    for _ in range(2):
        store.read_into(27, window)
        np.testing.assert_array_equal(window, frames[27:30])
    with pytest.raises(GaitError, match=r"frames-1.u8 .* damaged"):
        store.read_into(37, window)
    frames[24, 5, 5] ^= 1
    with pytest.raises(GaitError, match=r"frames-1.u8 .* damaged"):
        Store.open(path).verify(promptly=True)
    assert_same(prepare(open_source(people), path, ROBUST, promptly=True), pack("fresh"))


def test_files_that_windows_keeps_while_they_are_mapped_go_later(pack, people, monkeypatch):
    def unlink(path, missing_ok=False, plainly=Path.unlink):
        if path.name.endswith("-1.u8"):
            raise PermissionError
        plainly(path, missing_ok)

    mapped = pack()
    save_walk(people / "cy/a")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", unlink)
        assert (len(pack().lengths), len(list(mapped.path.glob("frames*")))) == (5, 2)
    assert [path.name for path in pack().path.glob("frames*")] == ["frames-2.u8"]


def test_frame_rate_and_segmenter_do_not_bear_on_masks(pack):
    assert len(list(read_clips(pack(), Preprocessing(frame_rate=12), segmenter="background"))) == 4


def test_a_newer_format_is_refused(pack):
    header = pack().path / "gaitembed-store.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"version": 3}))
    with pytest.raises(GaitError, match="newer gaitembed"):
        Store.open(header.parent)


def test_nothing_else_is_overwritten(pack, people):
    store = pack()
    with pytest.raises(GaitError, match="is not a store"):
        pack("people")
    for source, preprocessing in ((people, STANDARD), (people / "ann", ROBUST)):
        with pytest.raises(GaitError, match="Choose another folder"):
            prepare(open_source(source), store.path, preprocessing)
    with pytest.raises(GaitError, match="Choose another folder"):
        write_store([clip_of(blocks())], store.path, ROBUST, "simulated")
    assert_same(Store.open(store.path), store)


def test_energy_images_make_a_store_without_frames_that_keeps_the_split(tmp_path):
    save(tmp_path / "set/GEI/090-01/00002.png", energy_image())
    (tmp_path / "set/ID_list.csv").write_text("1,2\n")
    store = prepare(open_source(tmp_path / "set"), tmp_path / "store", ROBUST)
    assert (store.frames, store.energy.shape) == (None, (1, 64, 44))
    assert (store.table.layout, store.table.split.test) == ("oumvlp", {"00002"})


def test_clips_without_files_can_be_stored(tmp_path):
    walks = [Walk("", "07", "090", "01", (3, 14), {"site": "x"}), Walk("", "08")]
    clips = [Clip.from_frames(walk, np.full((3, 64, 44), 9 + n, np.uint8)) for n, walk in enumerate(walks)]
    store = write_store(iter(clips), tmp_path, ROBUST, "simulated")
    assert (list(store.table.walks), store.table.simulated) == (walks, True)
    assert [clip.frames.max() for clip in read_clips(store.table, ROBUST)] == [9, 10]
    assert labels(write_store(clips[1:], tmp_path, ROBUST, "simulated").table) == [("08", "", "")]
