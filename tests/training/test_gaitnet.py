"""GaitNet: what each stage learns, and what the finished model reads."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from video.scenes import Walker, masks, paint, save

from gaitembed import GaitError, load, train
from gaitembed.cli import main
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation import Population
from gaitembed.simulation.pictures import pictured_clips
from gaitembed.training.setup_data import pictures_of, simulated
from gaitembed.walks.preprocessing import Preprocessing

PEOPLE = Population(people=6, walks=3, frames=10)
SMALL = [f"data.simulate.{key}={value}" for key, value in vars(PEOPLE).items()]
SMALL += ["batch.people=2", "batch.walks=2", "train.precision=float32"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of the shipped recipe, at two steps a stage."""
    home = tmp_path_factory.mktemp("gaitnet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        train("peers/gaitnet", out=home / "run", overrides=[*SMALL, "train.steps=2"], device="cpu")
    return home / "run"


@pytest.fixture(scope="module")
def clips():
    return pictured_clips(replace(PEOPLE, seed=1), Preprocessing(), 0)


def changed(before, after):
    """Which nets differ, in a weight or in a statistic."""
    old, new = (load(run, "cpu").state_dict() for run in (before, after))
    return {name.split(".")[2] for name in old if not old[name].equal(new[name])}


def test_each_stage_trains_its_own_nets(folder):
    recognition = folder / "gaitnet_recognition"
    last = [*SMALL, "train.steps=2", "model.stage=apart", f"model.start_from={recognition}"]
    apart = train("peers/gaitnet", overrides=last, device="cpu")
    assert changed(recognition / "gaitnet_segmentation", recognition) == {"recognise"}
    assert changed(recognition, apart.model) == {"recognise"}
    before, after = (load(run, "cpu").networks[0].segment for run in (recognition, folder))
    assert not any(map(torch.equal, before.parameters(), after.parameters()))


def test_the_first_stage_learns_the_true_masks_of_someone_unseen(clips):
    run = train("parts/gaitnet_segmentation", overrides=[*SMALL, "train.steps=60"], device="cpu")
    with load(run.model, "cpu").inference() as model:
        found = np.array([model.segmented(clip).frames > 127 for clip in clips])
    true = np.array([clip.frames > 127 for clip in clips])
    boxes = np.array([clip.pictures > 0 for clip in clips])
    learnt, guessed = ((each & true).sum() / (each | true).sum() for each in (found, boxes))
    assert guessed < 0.55 and learnt > 0.7


def test_a_walks_vector_is_that_of_its_soft_masks_and_masks_alone_say_so(folder, clips, capsys):
    model, clip = load(folder, "cpu"), clips[0]
    from_pictures = model.embed([replace(clip, frames=0 * clip.frames)])
    assert not capsys.readouterr().err
    with torch.no_grad():
        soft = model.networks[0].segment(torch.from_numpy(clip.pictures) / 255).sigmoid()
    from_masks = model.embed([replace(clip, frames=(255 * soft).round().byte().numpy(), pictures=None)])
    assert "1 walk came without pictures" in capsys.readouterr().err
    np.testing.assert_allclose(from_pictures, from_masks, atol=1e-3)


def test_eval_gives_it_the_pictures_of_videos(folder, tmp_path):
    for person in range(2):
        for take in range(2):
            save(tmp_path / f"people/{person}/{take}.mp4", paint([Walker(masks(person, 90, 40, take))], 40))
    arguments = ["eval", "people", "--model", str(folder), "--segmenter", "background", "--json"]
    result = CliRunner().invoke(main, arguments)
    assert json.loads(result.stdout)["people"] == 2
    assert "without pictures" not in result.stderr


def test_masks_train_the_recognition_net_alone(folder, store_path):
    with pytest.raises(GaitError, match="only the simulator gives"):
        train("peers/gaitnet", store_path)
    own = ["model.stage=recognition", f"model.start_from={folder}", "batch.people=2", "train.steps=1"]
    assert changed(folder, train("peers/gaitnet", store_path, overrides=own, device="cpu").model) == {
        "recognise"
    }


def test_pictures_lie_beside_their_masks_and_come_back_if_deleted(tmp_path):
    people = replace(PEOPLE, people=2)
    pictures_of(simulated(people, Preprocessing(), tmp_path, pictures=True).path).unlink()
    store = simulated(people, Preprocessing(), tmp_path, pictures=True)
    last = pictured_clips(people, Preprocessing(), 1)[-1]
    assert np.array_equal(store.frames[store.starts[-1] :], last.frames)
    assert pictures_of(store.path).read_bytes()[store.starts[-1] * 64 * 44 :] == last.pictures.tobytes()


def test_what_would_lose_the_segmentation_net_is_refused(train_tiny):
    with pytest.raises(GaitError, match="gaitnet cannot be fused"):
        build(ModelConfig((Branch("gei_cnn"), Branch("gaitnet"))))
    with pytest.raises(GaitError, match="only GaitNet has stages"):
        train_tiny("model.stage=apart")
    with pytest.raises(GaitError, match="MaskLoss alone"):
        train(
            "peers/gaitnet",
            overrides=["model.start_from=[]", "model.networks.gaitnet={}", "model.stage=segmentation"],
        )
