"""Run folders that earlier versions wrote. Never write them again with a later one.

runs-0.1.0.zip holds the two recipes and three folders: `parent` finished, `stopped` after step 2 of
`child.toml`, and `whole`, which is the same without the stop. Recipes then lacked most of today's keys.

losses-0.3.0.zip was written with pytorch-metric-learning 2.9. It holds `losses.toml`, which has every loss
with a state, `losses-stopped` after step 2 of it, and `losses-whole`.
"""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from gaitembed import GaitError, load, register_backbone, train
from gaitembed.data.store import write_store
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk


class Strips(torch.nn.Linear):
    def __init__(self, height):
        super().__init__(height, 4)

    def forward(self, frames):
        return super().forward((frames[:, 1:] - frames[:, :1]).mean((1, 3)))


def write_walks():
    time, y, x = np.ogrid[:12, :64, :44]
    walks = ((Walk(str(n), str(n // 3)), (y * (n // 3 + 1) + time * (n + 2) + x) % 64 * 4) for n in range(12))
    clips = (Clip.from_frames(walk, frames.astype(np.uint8)) for walk, frames in walks)
    write_store(clips, Path("walks"), Preprocessing(), "folders")


@pytest.fixture(autouse=True)
def earlier(tiny):
    shutil.unpack_archive(Path(__file__).with_name("runs-0.1.0.zip"))
    shutil.unpack_archive(Path(__file__).with_name("losses-0.3.0.zip"))
    write_walks()
    register_backbone("strips", takes="frames")(Strips)


def test_a_finished_run_stays_finished(capsys):
    train("parent.toml", out="parent")
    assert "finished already" in capsys.readouterr().err


def test_a_stopped_run_resumes_with_the_same_batches(capsys):
    resumed = load(train("child.toml", out="stopped", device="cpu").model, "cpu")
    assert "Resuming after step 2" in capsys.readouterr().err
    torch.testing.assert_close(resumed.state_dict(), load("whole", "cpu").state_dict())


def test_a_key_that_it_did_not_know_must_keep_its_default():
    with pytest.raises(GaitError, match=r"batch\.skip was 0 and is now 4"):
        train("child.toml", out="stopped", overrides=["batch.skip=4"])


def assert_resumes_with_its_losses(capsys, step=2, overrides=()):
    run = train("losses.toml", out="losses-stopped", overrides=overrides, device="cpu")
    assert f"Resuming after step {step}" in capsys.readouterr().err
    resumed, whole = (load(each, "cpu").state_dict() for each in (run.model, "losses-whole"))
    torch.testing.assert_close(resumed, whole, atol=2e-5, rtol=0)


def test_losses_resume_with_their_weights_moments_and_options(capsys):
    assert_resumes_with_its_losses(capsys)


def test_a_migrated_run_can_stop_again(capsys):
    def stop(metrics):
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt):
        train("losses.toml", out="losses-stopped", device="cpu", callback=stop)
    assert_resumes_with_its_losses(capsys, step=4)


def test_it_also_resumes_once_the_recipe_is_rewritten(capsys):
    Path("losses.toml").write_text(Path("losses.toml").read_text().replace("{ m = ", "{ margin = "))
    assert_resumes_with_its_losses(capsys, overrides=["losses.ArcFaceLoss.margin=0.3491"])


def test_old_options_serve_only_the_runs_that_began_with_them(capsys):
    train("losses.toml", out="losses-whole")
    assert "finished already" in capsys.readouterr().err
    with pytest.raises(GaitError, match=r"margin was 0\.3491 and is now 0\.5"):
        train("losses.toml", out="losses-stopped", overrides=["losses.ArcFaceLoss.margin=0.5"])
    with pytest.raises(GaitError, match=r"losses\.toml: .*angle is now called alpha"):
        train("losses.toml", out="new", device="cpu")
