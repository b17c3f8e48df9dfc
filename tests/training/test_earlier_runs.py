"""Run folders that version 0.1.0 wrote, before recipes had most of today's keys.

runs-0.1.0.zip holds the two recipes and three folders: `parent` finished, `stopped` after step 2 of
`child.toml`, and `whole`, which is the same without the stop. Never write it again with a later version.
"""

import shutil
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
