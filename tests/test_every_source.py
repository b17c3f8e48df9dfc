"""Every kind of source, at every entry point, gives the same vectors."""

import io
import json
import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from video.files import encode
from video.scenes import Walker, paint

import gaitembed
from gaitembed import GaitError, Gallery
from gaitembed.cli import main
from gaitembed.data import footage
from gaitembed.data.store import Store, prepare
from gaitembed.models import build, save
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation import walk_masks
from gaitembed.walks.preprocessing import Preprocessing

WALKS = [(person, take) for person in ("0", "1") for take in ("0", "1")]
SUBJECTS = [person for person, _ in WALKS]
SEGMENTER = "background"


@dataclass
class World:
    """Two people's two walks, as masks and as video, and a small model's vectors of each."""

    root: Path
    masks: list
    frames: list
    model: object = None
    vectors: dict = None

    def files(self, name, write):
        """A folder of people, in which `write(path, place)` saves each walk."""
        for place, (person, take) in enumerate(WALKS):
            (self.root / name / person).mkdir(parents=True, exist_ok=True)
            write(self.root / name / person / take, place)
        return self.root / name

    def images(self, name, walks):
        def write(folder, place):
            folder.mkdir(exist_ok=True)
            for number, image in enumerate(walks[place], 1):
                cv2.imwrite(str(folder / f"{number}.png"), image)

        return self.files(name, write)

    def made(self, command, source, name):
        model = ["--model", self.root / "model"] * (command != "prepare")
        if not (self.root / name).exists():
            run(command, self.root / source, "--out", self.root / name, *model)
        return self.root / name

    def manifest(self):
        rows = "".join(f"masks/{person}/{take},{person}\n" for person, take in WALKS)
        (self.root / "list.csv").write_text("path,subject\n" + rows)
        return self.root / "list.csv"

    def videos(self):
        return sorted(self.root.glob("videos/*/*"))


def run(*arguments):
    result = CliRunner().invoke(
        main, [*map(str, arguments), "--segmenter", SEGMENTER], catch_exceptions=False
    )
    if result.exit_code:
        raise GaitError(result.stderr)
    return result.stdout


def named(items):
    return [gaitembed.open(item, subject) for item, subject in zip(items, SUBJECTS, strict=True)]


@pytest.fixture(scope="module")
def extract_once():
    """Finding people is the slow step, and the same frames always give the same walks."""
    found, extract = {}, footage.extract

    def remembering(frames, *settings, **options):
        frames = list(frames)
        key = repr(
            [(f.number, round(f.time, 6), hash(f.image.tobytes())) for f in frames] + [settings, options]
        )
        if key not in found:
            found[key] = extract(frames, *settings, **options)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(footage, "extract", remembering)
        yield


@pytest.fixture(scope="module")
def world(tmp_path_factory, extract_once):
    masks = [walk_masks(0, int(person), int(take), 90, 24) for person, take in WALKS]
    frames = [[cv2.pyrDown(frame[40:200]) for frame in paint([Walker(walk)], 24)] for walk in masks]
    masks = [walk[:16, 40:200:2, ::2].copy() for walk in masks]
    world = World(tmp_path_factory.mktemp("world"), masks, frames)
    torch.manual_seed(0)
    save(build(ModelConfig((Branch("3d_cnn", {"width": 2}),))), world.root / "model")
    world.model = gaitembed.load(world.root / "model")
    world.files("videos", lambda path, i: encode(f"{path}.mkv", world.frames[i], "ffv1", pixels="bgr0"))
    world.vectors = {
        "masks": world.model.embed(world.images("masks", masks)),
        "videos": world.model.embed(world.root / "videos", segmenter=SEGMENTER),
    }
    for origin, vectors in world.vectors.items():
        assert len(vectors) == 4
        assert min(np.linalg.norm(vectors[a] - vectors[b]) for a in range(4) for b in range(a)) > 1e-3
        world.made("index", origin, f"{origin}.gallery")
    return world


# Each kind: whose vectors it must give, and how it is made.
ON_DISK = {
    "folders": ("masks", lambda w: w.root / "masks"),
    "manifest": ("masks", World.manifest),
    "npy": ("masks", lambda w: w.files("npy", lambda path, i: np.save(path, w.masks[i] > 0))),
    "pickles": (
        "masks",
        lambda w: w.files(
            "pkl", lambda path, i: path.with_suffix(".pkl").write_bytes(pickle.dumps(w.masks[i]))
        ),
    ),
    "store": ("masks", lambda w: w.made("prepare", "masks", "masks.store")),
    "gallery": ("masks", lambda w: w.root / "masks.gallery"),
    "vector file": ("masks", lambda w: w.made("embed", "masks", "masks.npz")),
    "videos": ("videos", lambda w: w.root / "videos"),
    "photographs": ("videos", lambda w: w.images("photographs", w.frames)),
    "store of videos": ("videos", lambda w: w.made("prepare", "videos", "videos.store")),
    "gallery of videos": ("videos", lambda w: w.root / "videos.gallery"),
    "vector file of videos": ("videos", lambda w: w.made("embed", "videos", "videos.npz")),
}
IN_MEMORY = {
    "table": ("masks", lambda w: gaitembed.open(w.root / "masks")),
    "Store": ("masks", lambda w: Store.open(w.made("prepare", "masks", "masks.store"))),
    "Gallery": ("masks", lambda w: Gallery(w.root / "masks.gallery")),
    "arrays": ("masks", lambda w: named(w.masks)),
    "mixed list": (
        "masks",
        lambda w: named([w.root / "masks/0/0", list(w.masks[1]), torch.tensor(w.masks[2]), w.masks[3] / 255]),
    ),
    "vector arrays": ("masks", lambda w: named(w.vectors["masks"])),
    "vector dict": ("masks", lambda w: {"embeddings": w.vectors["masks"], "subject": SUBJECTS}),
    "RGB frames": ("videos", lambda w: named([np.array(frames)[..., ::-1] for frames in w.frames])),
    "open files": ("videos", lambda w: named([io.BytesIO(video.read_bytes()) for video in w.videos()])),
}


def assert_finds_itself(results):
    """The gallery holds the right vectors, so a distance of 0 shows that the query's is right too."""
    assert [result["matches"][0]["subject"] for result in results] == SUBJECTS
    assert max(result["matches"][0]["distance"] for result in results) < 5e-4


def assert_trained_on(run_folder, world, origin):
    expected = np.load(world.made("embed", origin, f"{origin}.npz"))["fingerprint"]
    assert set(gaitembed.load(run_folder).config.trained_on[-1].walks) >= {each[:16] for each in expected}


def scores(evaluation):
    return {name: value for name, value in evaluation.items() if name in ("probe_sets", "eer", "people")}


def training(world):
    return [
        f"model.start_from=['{world.root / 'model'}']",
        "train.steps=1",
        "train.whiten=false",
        "batch.people=2",
        "batch.walks=2",
    ]


@pytest.mark.parametrize("kind", [*ON_DISK, *IN_MEMORY])
def test_in_python(world, kind, tmp_path):
    origin, make = (ON_DISK | IN_MEMORY)[kind]
    model, expected = world.model, world.vectors[origin]
    np.testing.assert_allclose(model.embed(make(world), segmenter=SEGMENTER), expected, atol=1e-5)
    with Gallery(tmp_path / "new", model, segmenter=SEGMENTER) as gallery:
        gallery.add(make(world))
        walks, vectors = gallery.enrolled()
        assert [walk.subject for walk in walks] == SUBJECTS
        np.testing.assert_allclose(vectors, expected, atol=1e-5)
        assert_finds_itself([asdict(result) for result in gallery.search(make(world))])
        assert [result.matches[0].distance < 5e-4 for result in gallery.verify("1", make(world))] == [
            0,
            0,
            1,
            1,
        ]
    scored = gaitembed.evaluate(model, make(world), segmenter=SEGMENTER).to_dict()
    assert scores(scored) == scores(
        gaitembed.evaluate(model, {"embeddings": expected, "subject": SUBJECTS}).to_dict()
    )

    def pack():
        return prepare(
            gaitembed.open(make(world)), tmp_path / "store", model.preprocessing, segmenter=SEGMENTER
        )

    def train():
        return gaitembed.train(
            "finetune", make(world), tmp_path / "run", training(world), segmenter=SEGMENTER
        )

    if "vector" in kind:
        for needs_frames in (pack, train):
            with pytest.raises(GaitError, match="vectors"):
                needs_frames()
    else:
        np.testing.assert_allclose(model.embed(pack()), expected, atol=1e-5)
        assert_trained_on(train().folder, world, origin)


@pytest.mark.parametrize("kind", ON_DISK)
def test_on_the_command_line(world, kind, tmp_path):
    origin, make = ON_DISK[kind]
    source, model, expected = make(world), ("--model", world.root / "model"), world.vectors[origin]
    run("embed", source, "--out", tmp_path / "v.npz", *model)
    np.testing.assert_allclose(np.load(tmp_path / "v.npz")["embeddings"], expected, atol=1e-5)
    run("index", source, "--out", tmp_path / "new", *model)
    np.testing.assert_allclose(Gallery(tmp_path / "new").enrolled()[1], expected, atol=1e-5)
    assert_finds_itself(list(map(json.loads, run("search", tmp_path / "new", source, "--json").splitlines())))
    scored = json.loads(run("eval", source, "--json", *model))
    assert scores(scored) == scores(json.loads(run("eval", tmp_path / "v.npz", "--json", *model)))
    assert json.loads(CliRunner().invoke(main, ["info", str(source), "--json"]).stdout)["subjects"] == 2
    if "vector" not in kind:
        run("prepare", source, "--out", tmp_path / "store")
        np.testing.assert_allclose(world.model.embed(tmp_path / "store"), expected, atol=1e-5)
        settings = [part for setting in training(world) for part in ("--set", setting)]
        run("train", "finetune", "--data", source, "--out", tmp_path / "run", *settings)
        assert_trained_on(tmp_path / "run", world, origin)


def test_embeds_file_says_where_each_walk_is_and_which_model_made_it(world):
    filmed, plain = (np.load(world.made("embed", origin, f"{origin}.npz")) for origin in ("videos", "masks"))
    assert (filmed["span"].tolist(), filmed["track"].tolist()) == ([[1, 24]] * 4, [1] * 4)
    np.testing.assert_allclose(filmed["seconds"], [[0, 23 / 25]] * 4)
    assert (plain["span"].max(), plain["track"].max(), np.isnan(plain["seconds"]).all()) == (-1, 0, True)
    assert filmed["model"] == world.model.identity


def test_vectors_of_another_model_are_refused(world, tmp_path):
    file = world.made("embed", "masks", "masks.npz")
    torch.manual_seed(1)
    for other, source in ((build(world.model.config), file), (gaitembed.load("gei"), world.vectors["masks"])):
        with pytest.raises(GaitError, match="another model"):
            Gallery(tmp_path / "new", other).add(
                gaitembed.open(source).select(lambda w: w.subject != "1"), "0"
            )
    np.savez(tmp_path / "old.npz", embeddings=world.vectors["masks"])
    with pytest.raises(GaitError, match="does not say which model"):
        world.model.embed(tmp_path / "old.npz")


def test_a_store_of_video_remembers_its_segmenter_and_frame_rate(world, tmp_path):
    store = world.made("prepare", "videos", "videos.store")
    again = prepare(gaitembed.open(world.root / "videos"), store, world.model.preprocessing)
    assert again.table.segmenter == SEGMENTER
    with pytest.raises(GaitError, match="found with --segmenter background, but this needs neural"):
        world.model.embed(store, segmenter="neural")

    slow = build(replace(world.model.config, preprocessing=Preprocessing(frame_rate=12.5)))
    with pytest.raises(GaitError, match="into a new folder with") as refusal:
        slow.embed(store)
    remedy = str(refusal.value).rpartition(" with ")[2].rstrip(".").split()
    run("prepare", world.root / "videos", "--out", tmp_path / "slow", *remedy)
    assert len(slow.embed(tmp_path / "slow")) == 4
