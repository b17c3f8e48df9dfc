import os
import shutil
import tracemalloc
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import gaitembed
from gaitembed import GaitError
from gaitembed.data.store import Store, write_store
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.training.augmentation import _trapezoid, distort, draw_distortion
from gaitembed.training.batches import Batches, draw_times, read_frames
from gaitembed.training.settings import AugmentSettings, BatchSettings, Settings
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk

PLAIN = AugmentSettings(**{key.name: 0 for key in fields(AugmentSettings)} | {"rotate_share": 1})


def batches_of(store, backbones=("gei_cnn", "3d_cnn"), walks=3, augment=PLAIN, **batch):
    model = build(ModelConfig(tuple(Branch(name, {"width": 2}) for name in backbones), window=10))
    subjects = np.array([walk.subject for walk in store.table.walks])
    rows = [np.flatnonzero(subjects == name) for name in store.table.subjects]
    return Batches(store, rows, model, Settings(batch=BatchSettings(4, walks, **batch), augment=augment))


def row_of(store, energy):
    return next(row for row, image in enumerate(store.energy) if np.array_equal(image, energy[0]))


def test_a_batch_holds_distinct_walks_of_distinct_people_with_their_frames_in_order(store):
    batch = batches_of(store).at(0)
    rows = [row_of(store, energy) for energy in batch.energy]
    assert len(set(rows)) == 12
    assert [store.table.walks[row].subject for row in rows] == [store.table.subjects[n] for n in batch.labels]
    assert (batch.labels.view(4, 3) == batch.labels[::3, None]).all() and len(batch.labels.unique()) == 4
    for row, frames in zip(rows, batch.frames, strict=True):
        whole = store.frames[store.starts[row] :][: store.lengths[row]]
        assert any(np.array_equal(whole[first : first + 10], frames) for first in range(len(whole)))


def test_a_person_with_too_few_walks_gives_each_equally_often(store):
    batch = batches_of(store, walks=8).at(0)
    assert set(Counter(row_of(store, energy) for energy in batch.energy).values()) == {2}


@pytest.mark.parametrize("steps", [range(5, 6), range(5, 10)])
def test_a_batch_depends_on_its_step_alone(store, steps):
    streamed = list(batches_of(store, augment=AugmentSettings()).stream(steps))
    other = batches_of(store, augment=AugmentSettings())
    for step, batch in zip(steps, streamed, strict=True):
        assert torch.equal(batch.augmented()[1], other.at(step).augmented()[1])
        assert not torch.equal(batch.frames, other.at(step + 1).frames)


def test_a_gei_model_gets_no_frames(store):
    batches = batches_of(store, ["gei_cnn"])
    assert batches.frames is None and batches.at(0).frames is None


def test_batches_hold_the_models_template_which_is_computed_once(store):
    model = build(ModelConfig((Branch("gei_cnn", {"width": 2}),), template="gei+cgi"))
    rows, settings = list(np.arange(20, 36).reshape(4, 4)), Settings(batch=BatchSettings(3, 2))
    batch = Batches(store, rows, model, settings).at(0)
    assert batch.frames is None and batch.augmented()[0].shape == (6, 4, 64, 44)
    for image, label in zip(batch.energy, batch.labels, strict=True):
        row = row_of(store, image)
        assert row in rows[label] and np.array_equal(
            image, model.image_of(store.clip(store.table.walks[row]))
        )
    (cache,) = Path("runs/stores").iterdir()
    written = cache.stat().st_mtime_ns
    assert torch.equal(Batches(store, rows, model, settings).at(0).energy, batch.energy)
    assert cache.stat().st_mtime_ns == written
    cache.write_bytes(cache.read_bytes()[:-1])
    assert torch.equal(Batches(store, rows, model, settings).at(0).energy, batch.energy)


def test_the_store_is_never_copied_into_memory(tmp_path):
    frames = np.ones((200, 64, 44), np.uint8)
    clips = (Clip.from_frames(Walk(str(n), str(n // 4)), frames) for n in range(80))
    write_store(clips, tmp_path / "large", Preprocessing(), "folders")
    store = Store.open(tmp_path / "large")
    tracemalloc.start()
    batches = batches_of(store)
    count = sum(1 for _ in batches.stream(range(5)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5 and peak < store.frames.nbytes / 10
    assert batches.frames.data_ptr() == store.frames.ctypes.data


@pytest.mark.parametrize("lacking", [(), ("preadv", "posix_fadvise")])
def test_frames_are_read_as_the_map_holds_them(store, monkeypatch, lacking):
    for name in lacking:
        monkeypatch.delattr(os, name, raising=False)
    index = store.starts[[63, 0, 7], None] + [[store.lengths[63] - 1, 2, 2], [0, 1, 2], [9, 3, 5]]
    out = np.zeros((3, 3, 64, 44), np.uint8)
    read_frames(store, index, out)
    assert np.array_equal(out, store.frames[index])


def test_a_store_that_is_cut_short_while_in_use_is_named(store_path):
    store = Store.open(shutil.copytree(store_path, "copy"))
    os.truncate(store.frames.filename, 100)
    with pytest.raises(GaitError, match="cut short"):
        batches_of(store, ["3d_cnn"]).at(0)


def test_skipping_keeps_the_order_and_unordered_frames_come_from_anywhere(store):
    def times(length, **batch):
        return batches_of(store, **batch)._draw_times(np.random.default_rng(0), np.full(300, length))

    skipping, unordered = times(40, skip=4), times(40, frames="unordered")
    assert skipping.shape == unordered.shape == (300, 10)
    assert (np.diff(skipping) > 0).all() and np.ptp(skipping, axis=1).max() == 13
    assert set(skipping.ravel()) == set(unordered[:, 0]) == set(range(40))
    assert (np.diff(np.sort(unordered)) > 0).all() and np.ptp(unordered, axis=1).max() == 39
    assert (np.sort(times(5, frames="unordered")) == np.arange(5).repeat(2)).all()


def test_short_walks_loop_and_half_rate_skips():
    random, lengths = np.random.default_rng(0), np.array([3, 1])
    assert draw_times(PLAIN, random, lengths, 8).tolist() == [[0, 1, 2, 0, 1, 2, 0, 1], [0] * 8]
    assert draw_times(replace(PLAIN, half_rate=1), random, np.array([5]), 4).tolist() == [[0, 2, 4, 0]]


def test_times_stay_within_the_walk_and_reach_both_ends():
    lengths = np.arange(1, 41).repeat(300)
    times = draw_times(
        replace(PLAIN, half_rate=0.5, short_stretch=0.5), np.random.default_rng(0), lengths, 10
    )
    by_length = times.reshape(40, -1)
    assert (by_length.min(1) == 0).all() and (by_length.max(1) == np.arange(40)).all()


@pytest.mark.parametrize("key", [key for key, value in vars(PLAIN).items() if not value])
def test_each_augmentation_has_an_effect(store, key):
    plain = batches_of(store).at(0)
    changed = batches_of(store, augment=replace(PLAIN, **{key: 0.5})).at(0)
    assert torch.allclose(plain.augmented()[1], plain.frames / 255, atol=1e-4)
    assert (changed.augmented()[1] - plain.frames / 255).abs().max() > 0.05


def test_energy_and_frames_share_their_distortion(store):
    batch = batches_of(store, augment=AugmentSettings(erase=1)).at(0)
    energy, frames = batch._replace(frames=batch.energy.expand(-1, 10, -1, -1)).augmented()
    assert torch.allclose(energy.expand_as(frames), frames, atol=1e-6)


def test_flip_mirrors_and_rotation_is_rigid(store):
    image = torch.tensor(store.energy[:1, None])

    def distorted(**settings):
        return distort(
            image, draw_distortion(replace(PLAIN, **settings), np.random.default_rng(0), 1, 1, (64, 44))
        )

    assert torch.allclose(distorted(flip=1), image.flip(-1) / 255, atol=1e-4)
    angle = np.random.default_rng(0).uniform(-30, 30)
    turn = cv2.getRotationMatrix2D((21.5, 31.5), angle, 1)
    expected = cv2.warpAffine(image[0, 0].numpy() / np.float32(255), turn, (44, 64))
    assert np.abs(distorted(rotate=30)[0, 0].numpy() - expected).max() < 0.03


def test_only_a_share_is_rotated():
    settings = replace(PLAIN, rotate=10, rotate_share=0.2)
    warp = draw_distortion(settings, np.random.default_rng(0), 500, 2, (64, 44)).warp
    assert (warp[:, 1, 0] != 0).float().mean() == pytest.approx(0.2, abs=0.04)


def test_perspective_is_opencvs_on_the_square_frame(store):
    inwards = np.array([[9, 1], [6, 3]])  # left and right, top and bottom
    (left_top, left_bottom), (right_top, right_bottom) = inwards
    square = np.float32([[0, 0], [64, 0], [0, 64], [64, 64]])
    moved = square + np.float32([[left_top, 0], [-right_top, 0], [left_bottom, 0], [-right_bottom, 0]])
    wide = np.pad(store.energy[0] / np.float32(255), [(0, 0), (10, 10)])
    expected = cv2.warpPerspective(wide, cv2.getPerspectiveTransform(moved - 0.5, square - 0.5), (64, 64))
    distortion = draw_distortion(replace(PLAIN, perspective=1), np.random.default_rng(0), 1, 1, (64, 44))
    distortion = distortion._replace(warp=torch.tensor(_trapezoid(inwards[..., None] / 32, 64 / 44)).float())
    distorted = distort(torch.tensor(store.energy[:1, None]), distortion)[0, 0].numpy()
    assert np.abs(distorted - expected[:, 10:-10]).max() < 0.03


@pytest.mark.parametrize("people", [4, 12])
def test_look_alikes_are_drawn_together(tmp_path, people):
    image = np.zeros((64, 44), np.uint8)
    clips = (Clip(Walk(str(n), str(n // 2), extra={"group": str(n // 2 % 4)}), image) for n in range(24))
    grouped = write_store(clips, tmp_path / "grouped", Preprocessing(), "folders")
    settings = Settings(batch=BatchSettings(people, alike=2))
    batches = Batches(grouped, list(np.arange(24).reshape(12, 2)), gaitembed.load("gei", "cpu"), settings)
    for step in range(10):
        drawn = batches.at(step).labels[::4].numpy()
        assert len(set(drawn)) == people
        assert drawn[0] % 4 == drawn[1] % 4 != drawn[2] % 4 == drawn[3] % 4
