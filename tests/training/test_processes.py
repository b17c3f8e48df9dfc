"""Two CPU processes under the real torchrun, on the loopback interface. They start once, as that is slow."""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

from gaitembed import load

SCRIPT = """
import shutil, signal, sys
import torch
import gaitembed
from gaitembed.cli import main
from gaitembed.training.processes import leads, process_count, rank


@gaitembed.register_loss("Stopping")
class Stopping(torch.nn.Module):
    '''The last process alone is told to stop, twice, in its first step.'''

    steps = 0

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.ones(1))

    def forward(self, vectors, labels):
        Stopping.steps += vectors.requires_grad
        if vectors.requires_grad and Stopping.steps == 1 and rank() == process_count() - 1:
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
        return vectors.sum() * 0


data, out = sys.argv[1:]
if leads():  # the other goes on helping until a training finishes
    try:
        gaitembed.train("sgd.toml", data, out, device="cpu")
    except KeyboardInterrupt:
        shutil.copy(f"{out}/checkpoint.safetensors", f"{out}/first.safetensors")
command = ["train", "sgd.toml", "--data", data, "--device", "cpu", "--out"]
main([*command, out], standalone_mode=False)
if process_count() > 1:
    main([*command, "odd", "--set", "batch.people=3"])
"""
RECIPE = """
model.start_from = "start"
batch = { people = 4, walks = 3 }
validation = { share = 0.25, every = 2 }
[losses]
Stopping = {}
ArcFaceLoss = { weight = 0.1 }
TripletMarginLoss.miner.name = "BatchHardMiner"
[train]
steps = 3
optimizer = "sgd"
learning_rate = 1e-4
weight_decay = 0
freeze_batch_norm = true
precision = "float32"
log_every = 1
"""


def test_two_processes_take_the_steps_of_one(train_tiny, store_path, monkeypatch):
    train_tiny("model.networks.3d_cnn.width=2", "model.window=8", out="start")
    Path("sgd.toml").write_text(RECIPE)
    Path("script.py").write_text(SCRIPT)
    monkeypatch.setattr(sys, "argv", ["script.py", str(store_path), "one"])
    exec(SCRIPT, {})
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    done = subprocess.run(
        [*torchrun, "script.py", store_path, "two"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )

    assert done.stdout.split() == [str(Path("two/model.safetensors"))], done.stderr
    for note in ("Stopped after step 1", "Resuming after step 1", "Step 3 of 3", "Error: a batch of 9 walks"):
        assert done.stderr.count(note) == 1, done.stderr
    assert done.returncode and 'script.py", line' not in done.stderr and "UserWarning" not in done.stderr

    # After SGD's first step, its momentum is the gradient.
    one, two = (load_file(f"{out}/first.safetensors") for out in ("one", "two"))
    gradients = [name for name in one if name.endswith("momentum_buffer")]
    assert len(gradients) == len(list(load("start").parameters())) + 2  # and ArcFace's, for each branch
    for name in gradients:
        assert (two[name] - one[name]).norm() <= 1e-3 * one[name].norm() + 1e-6, name

    logs = [Path(out, "metrics.jsonl").read_text().splitlines() for out in ("one", "two")]
    losses = [[json.loads(line)["loss"] for line in log] for log in logs]
    torch.testing.assert_close(*losses, rtol=1e-4, atol=0)
    torch.testing.assert_close(load("one").state_dict(), load("two").state_dict())
