import json
import shlex
import shutil
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import gaitembed
from gaitembed import GaitError, load
from gaitembed.cli import main
from gaitembed.data.store import Store
from gaitembed.models import build, file, save
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation import walk_masks
from gaitembed.simulation.datasets import synthesize
from gaitembed.training.api import train
from gaitembed.training.monitor import Monitor
from gaitembed.training.runs import Run, latest_run


class Killed(Exception):
    pass


def kill():
    raise Killed


def at_step(monkeypatch, step, action):
    add = Monitor.add

    def add_then_act(monitor, losses):
        add(monitor, losses)
        if monitor.progress.step == step:
            monkeypatch.setattr(Monitor, "add", add)
            action()

    monkeypatch.setattr(Monitor, "add", add_then_act)


@pytest.mark.parametrize(
    ("action", "error", "checkpoint_seconds", "resumed"),
    [(lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt, 1000, 4), (kill, Killed, 0, 3)],
)
def test_a_resumed_run_is_the_same_to_the_byte(
    train_tiny, monkeypatch, capsys, action, error, checkpoint_seconds, resumed
):
    overrides = ["losses.ArcFaceLoss.weight=0.1", "validation.every=2", "model.networks.3d_cnn.width=2"]
    overrides += ["model.window=8", f"train.checkpoint_seconds={checkpoint_seconds}"]
    whole = train_tiny(*overrides, out="whole")
    at_step(monkeypatch, 4, action)
    with pytest.raises(error):
        train_tiny(*overrides, out="broken")
    with Path("broken/metrics.jsonl").open("a") as log:
        log.write('{"step": 5, "lo')
    broken = train_tiny(*overrides, out="broken")
    assert f"Resuming after step {resumed}" in capsys.readouterr().err
    assert broken.model.read_bytes() == whole.model.read_bytes()
    logs = [[json.loads(line) for line in run.metrics.read_text().splitlines()] for run in (broken, whole)]
    assert [(line["step"], line["loss"]) for line in logs[0]] == [
        (line["step"], line["loss"]) for line in logs[1]
    ]
    assert all(before["seconds"] < after["seconds"] for before, after in pairwise(logs[0]))


def test_a_damaged_checkpoint_is_named(train_tiny, monkeypatch):
    at_step(monkeypatch, 2, kill)
    with pytest.raises(Killed):
        train_tiny("train.checkpoint_seconds=0")
    checkpoint = Path("runs/tiny/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(GaitError, match=r"checkpoint\.safetensors is damaged"):
        train_tiny()


def test_a_finished_run_is_left_alone(train_tiny, capsys):
    run = train_tiny()
    written = run.model.stat().st_mtime_ns
    train_tiny("train.log_every=3")
    assert "finished already" in capsys.readouterr().err
    with pytest.raises(GaitError, match=r"train\.steps was 6 and is now 7"):
        train_tiny("train.steps=7")
    assert run.model.stat().st_mtime_ns == written


def test_more_steps_for_a_finished_run_name_a_way_that_works(train_tiny, store_path):
    train_tiny()
    command = ["train", "tiny.toml", "--data", str(store_path), "--set", "train.steps=2"]
    advice = CliRunner().invoke(main, command).stderr.partition("further, add ")[2].partition(",")[0]
    further = CliRunner().invoke(main, [*command, *shlex.split(advice)]).stdout.strip()
    assert load(further).networks[0].stem[0][1].num_batches_tracked == 6 + 2


def test_a_stopped_fine_tuning_outlives_the_bundled_model_and_then_leaves_no_frames(train_tiny, monkeypatch):
    synthesize(Path("people"), 2, "folders", views=[90], frames=15)
    monkeypatch.setattr(file, "BUNDLED", train_tiny(out="old").model)
    overrides = ["train.steps=3", "train.checkpoint_seconds=0"]
    whole = train("finetune", "people", "whole", overrides, "cpu")
    at_step(monkeypatch, 2, kill)
    with pytest.raises(Killed):
        train("finetune", "people", "broken", overrides, "cpu")
    Path("broken/.checkpoint.safetensors.k1ll3d_x").touch()
    monkeypatch.setattr(file, "BUNDLED", train_tiny("model.networks.gei_cnn.width=2", out="new").model)
    resumed = train("finetune", "people", "broken", overrides, "cpu")
    assert resumed.model.read_bytes() == whole.model.read_bytes()
    with pytest.raises(GaitError, match="start_from"):
        train("finetune", "people", "broken", overrides, "cpu")
    left = {path.name for path in resumed.folder.iterdir()} - {".lock"}
    assert left == {"model.safetensors", "metrics.jsonl", "run.json"}
    assert resumed.source == Path("people") and not Path("runs/stores").exists()


def test_a_fine_tuning_that_an_earlier_version_stopped_keeps_its_model_and_schedule(store, monkeypatch):
    """Those versions recorded the bundled model's fingerprint alone, and their recipe did not whiten."""
    networks = Branch("3d_cnn", {"head_width": 32, "width": 16}, 0.7), Branch("gei_cnn", {"width": 16}, 0.3)
    save(build(ModelConfig(networks, windowed_energy=True)), Path("earlier.safetensors"))
    overrides = ["train.steps=2", "batch.people=2", "batch.walks=2"]
    with monkeypatch.context() as earlier, pytest.raises(KeyboardInterrupt):
        earlier.setattr(file, "BUNDLED", Path("earlier.safetensors"))
        at_step(earlier, 1, lambda: signal.raise_signal(signal.SIGINT))
        train("finetune", store, "stopped", [*overrides, "train.whiten=false"], "cpu")
    record = json.loads(Path("stopped/run.json").read_text())
    record["data"]["the fingerprint of start_from"] = ["3c1677e4dc9d0ec2"]
    del record["version"], record["recipe"]["train.whiten"]
    Path("stopped/run.json").write_text(json.dumps(record))
    Run(Path("stopped")).bundled.unlink()

    resumed, start = (
        load(train("finetune", store, "stopped", overrides, "cpu").model),
        load("earlier.safetensors"),
    )
    torch.testing.assert_close(
        resumed.state_dict(), start.state_dict(), atol=1e-3, rtol=0, check_device=False
    )


def test_a_part_of_a_store_trains_alone(train_tiny, store):
    chosen = store.table.subjects[3:9]
    run = train_tiny("data.protocol=all", data=store.table.select(lambda walk: walk.subject in chosen))
    assert list(load(run.model).config.trained_on[0].subjects) == chosen


def test_masks_in_memory_fine_tune_and_are_known_by_their_content(train_tiny):
    walks = [gaitembed.open(walk_masks(0, n // 2, n % 2, 90, 30), subject=f"p{n // 2}") for n in range(4)]
    start = f"model.start_from={train_tiny().model}"
    run = train("finetune", walks, overrides=[start, "train.steps=1"], device="cpu")
    model = load(run.model)
    assert {each[:16] for each in model.describe(walks).fingerprints} == set(
        model.config.trained_on[-1].walks
    )
    assert not list(Path("runs").rglob("*.u8"))
    with pytest.raises(GaitError, match="did not keep the walks"):
        print(run.source)


def test_models_kept_on_the_way_are_those_steps(train_tiny):
    run = train_tiny("train.keep_every=4", "train.steps=9")
    kept = [load(path) for path in sorted(run.folder.glob("step-*"))]
    assert [model.networks[0].stem[0][1].num_batches_tracked for model in kept] == [4, 8]


def test_a_callback_and_tensorboard_get_the_log(tiny, store_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    lines = []
    run = train(tiny, store_path, overrides=["train.tensorboard=true"], callback=lines.append)
    assert lines == [json.loads(line) for line in run.metrics.read_text().splitlines()]
    assert all(0 <= line["data_seconds"] <= line["step_seconds"] for line in lines)
    shown = events.EventAccumulator(str(run.tensorboard)).Reload().Scalars("loss")
    assert [(each.step, each.value) for each in shown] == [
        (n["step"], pytest.approx(n["loss"])) for n in lines
    ]


def test_other_data_is_refused_but_moved_data_is_not(train_tiny, store_path):
    train_tiny()
    assert train_tiny(data=shutil.copytree(store_path, "moved")).source == Path("moved")
    other = train_tiny("data.simulate={people=8, walks=2, frames=16}", out="other", data=None)
    with pytest.raises(GaitError, match="other data"):
        train_tiny(data=other.source)


def test_a_corrected_recipe_may_take_a_folder_in_which_nothing_was_trained(train_tiny):
    with pytest.raises(GaitError, match=r"needs 9 people, but the data leaves 6"):
        train_tiny("batch.people=9")
    assert train_tiny().model.is_file()


def test_someone_elses_model_is_not_overwritten(train_tiny):
    Path("model.safetensors").write_text("mine")
    with pytest.raises(GaitError, match="no record of its run"):
        train_tiny(out=".")
    assert Path("model.safetensors").read_text() == "mine"


def test_two_trainings_on_one_folder_are_refused(train_tiny):
    with Run(Path("runs/tiny")).locked(), pytest.raises(GaitError, match="another training"):
        train_tiny()


def test_the_latest_run_is_found_wherever_it_is(train_tiny, tmp_path_factory, store_path):
    with pytest.raises(GaitError, match="gaitembed train"):
        latest_run()
    train_tiny()
    elsewhere = train_tiny("data.protocol=all", out=tmp_path_factory.mktemp("elsewhere"))
    assert (latest_run().model, latest_run().protocol) == (elsewhere.model, "all")
    assert latest_run().source == store_path
    shutil.rmtree(elsewhere.folder)
    assert latest_run().folder == Path("runs/tiny")


def test_finding_the_latest_run_needs_no_torch():
    check = "import sys, gaitembed.training.runs; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"


def test_runs_on_the_same_simulated_people_share_a_store(train_tiny):
    overrides = ["data.simulate={people=8, walks=2, frames=16}", "data.store=kept"]
    first, second = (train_tiny(*overrides, out=out, data=None) for out in "ab")
    assert first.source == second.source and first.source.parent == Path("kept")
    assert len(Store.open(first.source).table.walks) == 16


def test_missing_data_says_how_to_get_it_and_how_to_do_without():
    with pytest.raises(GaitError, match=r"(?s)osaka-u\.ac\.jp.*gaitembed synth .* --layout oumvlp"):
        train("oumvlp_fusion")
    assert not Path("runs").exists()


def test_the_command_takes_a_plugin_and_prints_the_model(store_path):
    Path("plugin.py").write_text(
        "import gaitembed, torch\n"
        "@gaitembed.register_loss('Constant')\n"
        "class Constant(torch.nn.Module):\n"
        "    def forward(self, vectors, labels):\n"
        "        return torch.tensor(3.0)\n"
    )
    arguments = ["--data", str(store_path), "--plugin", "plugin.py", "--set", "losses.Constant.weight=2"]
    result = CliRunner().invoke(main, ["train", "tiny.toml", *arguments])
    assert Path(result.stdout.strip()) == Path("runs/tiny/model.safetensors")
    assert json.loads(Path("runs/tiny/metrics.jsonl").read_text().splitlines()[0])["Constant"] == 6
    assert torch.equal(load("runs/tiny").networks[0].stem[0][1].num_batches_tracked.cpu(), torch.tensor(6))


def test_a_full_gpu_is_not_blamed_on_the_checkpoint(train_tiny, monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError

    at_step(monkeypatch, 2, kill)
    with pytest.raises(Killed):
        train_tiny("train.checkpoint_seconds=0")
    monkeypatch.setattr(torch.optim.AdamW, "load_state_dict", run_out)
    with pytest.raises(GaitError, match="ran out of memory"):
        train_tiny()


def test_kernels_are_tuned_for_the_steps_alone(train_tiny):
    tuned = set()

    def record(module, _):
        if isinstance(module, torch.nn.Conv2d):
            tuned.add((module.training, torch.backends.cudnn.benchmark))

    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        train_tiny("train.steps=2", "validation.every=1")
    assert tuned == {(True, True), (False, False)} and not torch.backends.cudnn.benchmark


def test_a_run_elsewhere_needs_no_folder_in_the_working_directory(train_tiny, tmp_path_factory):
    Path("runs").touch()  # so that the folder cannot be made
    assert train_tiny("train.steps=1", out=tmp_path_factory.mktemp("elsewhere")).model.is_file()


@pytest.mark.parametrize(
    "mistake",
    [
        "train.stpes=3",
        "train.seed=-1",
        "losses.SupconLoss={}",
        "model.networks.gei_cnn.widht=8",
        "model.window=9",
    ],
)
def test_a_wrong_key_is_traced_to_where_it_was_written(store_path, mistake):
    Path("base.toml").write_text(f'extends = "tiny.toml"\n{mistake}')
    Path("top.toml").write_text('extends = "base.toml"\ntrain.steps = 1')
    with pytest.raises(GaitError, match=r"^base\.toml: "):
        train("top.toml", store_path, overrides=["train.warmup=0"])
    with pytest.raises(GaitError, match=r"^--set: "):
        train("tiny.toml", store_path, overrides=[mistake])


def test_a_refusal_spares_the_folder_that_the_recipe_starts_from(train_tiny):
    run = train_tiny("train.steps=1")
    for start in (run.folder, run.model):
        with pytest.raises(GaitError, match=r"so keep it.*--out runs/tiny-2") as refusal:
            train_tiny(f"model.start_from={start}")
        assert "delete" not in str(refusal.value)
