import json
import multiprocessing.process
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from gaitembed import GaitError, load, register_backbone, register_loss
from gaitembed.data.store import write_store
from gaitembed.evaluation import protocol_for
from gaitembed.evaluation.calibration import after_whitening, fit_calibration
from gaitembed.evaluation.methods import method_of
from gaitembed.models import Fusion, build, file
from gaitembed.models.classical import ClassicalEmbedder
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.training.api import train
from gaitembed.training.batches import Batches
from gaitembed.training.optimizers import learning_rate
from gaitembed.training.settings import TrainSettings, ValidationSettings
from gaitembed.training.setup_data import validation_people
from gaitembed.training.validation import Validation
from gaitembed.walks.preprocessing import Preprocessing

SEQUENCES = ["model.networks.gei_cnn=false", "model.networks.3d_cnn.width=2", "model.window=8"]


def log_of(run):
    return [json.loads(line) for line in run.metrics.read_text().splitlines()]


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def store_with(store, keep, frames=True):
    clips = (store.clip(walk, frames) for walk in store.table.walks if keep(walk))
    write_store(clips, Path("part"), Preprocessing(), "folders")
    return "part"


def test_the_loss_falls_in_one_plain_process(train_tiny, monkeypatch):
    monkeypatch.delattr(multiprocessing.process.BaseProcess, "start")
    monkeypatch.delattr("os.fork", raising=False)
    easy = ["augment.flip=0", "augment.erase=0", "augment.aspect_per_person=0", "train.learning_rate=0.005"]
    losses = [line["loss"] for line in log_of(train_tiny("train.steps=80", "train.log_every=10", *easy))]
    assert len(losses) == 8 and losses[-1] < 0.8 * losses[0]


def test_the_rate_warms_up_and_decays():
    settings = TrainSettings(steps=6, learning_rate=4, warmup=1 / 3)
    assert [learning_rate(settings, step) for step in range(6)] == [2, 4, 4, 3, 2, 1]


def test_the_rate_drops_to_a_tenth():
    settings = TrainSettings(steps=6, learning_rate=1, warmup=0, drops=(1 / 3, 5 / 6))
    assert [learning_rate(settings, step) for step in range(6)] == pytest.approx([1, 1, 0.1, 0.1, 0.1, 0.01])


@pytest.mark.parametrize(
    "override",
    [
        "train.optimizer=sgd",
        "train.drops=[0.5]",
        "train.learning_rate=0.1",
        "train.warmup=0.5",
        "train.weight_decay=1",
        "train.seed=1",
        "train.precision=bfloat16",
    ],
)
def test_each_optimiser_key_has_an_effect(train_tiny, override):
    assert not same_weights(load(train_tiny(out="a").model), load(train_tiny(override, out="b").model))


def test_validation_people_come_from_the_training_half_and_never_train(train_tiny, store, monkeypatch):
    met = {}

    def spy(kind):
        construct = kind.__init__

        def recording(self, store, rows, *rest):
            met[kind] = {store.table.walks[row].subject for row in np.concatenate(rows)}
            construct(self, store, rows, *rest)

        monkeypatch.setattr(kind, "__init__", recording)

    spy(Batches)
    spy(Validation)
    (people,) = load(train_tiny("validation.share=0.5", "validation.most_people=3").model).config.trained_on
    assert (len(met[Batches]), len(met[Validation])) == (5, 3)
    assert (
        met[Batches] | met[Validation]
        == set(people.subjects)
        == protocol_for(store.table).split(store.table).train
    )


def test_validation_people_calibrate_the_model_and_fine_tuning_builds_on_that(train_tiny, store):
    assert load(train_tiny(out="few").model).config.calibration is None
    run = train_tiny("data.protocol=all", "validation.share=0.5")
    model, aside = load(run.model), validation_people(store.table.subjects, ValidationSettings(share=0.5))
    walks, vectors = model.describe(store.table.select(lambda walk: walk.subject in aside))
    assert model.config.calibration == pytest.approx(fit_calibration(vectors, walks), abs=0.002)
    tuned = train("finetune", store, overrides=[f"model.start_from={run.model}", "train.steps=1"])
    assert load(tuned.model).config.calibration == after_whitening(model.config.calibration)


def test_a_model_that_was_tuned_without_validation_asks_more_of_a_match():
    tuned = after_whitening({"typical": 1.0, "margin_3": 0.5, "across_3": 0.2})
    assert tuned == {"typical": 1.207, "margin_3": 0.55, "across_3": 0.22}
    assert after_whitening(None) is None


def test_the_best_validated_step_is_kept(train_tiny, monkeypatch):
    scores = iter([10.0, 30.0, 20.0])
    monkeypatch.setattr(Validation, "rank1", lambda self, model: next(scores))
    assert load(train_tiny("validation.every=2").model).networks[0].stem[0][1].num_batches_tracked == 4


def test_simulated_walks_are_ranked_against_everyones_first(store):
    images = store.energy.reshape(16, 4, -1).astype(float)
    images /= np.linalg.norm(images, axis=-1, keepdims=True)
    expected = 100 * ((images[:, 1:] @ images[:, 0].T).argmax(-1) == np.arange(16)[:, None]).mean()
    validation = Validation(store, [np.arange(64)], protocol_for(store.table))
    assert validation.rank1(load("gei")) == pytest.approx(expected, abs=0.01)


def test_fusion_turns_down_a_useless_branch(store, monkeypatch):
    random = torch.Generator().manual_seed(0)
    telling = nn.functional.normalize(torch.eye(16).repeat_interleave(4, 0) + 0.5)
    noise = nn.functional.normalize(torch.randn(64, 4, generator=random))
    monkeypatch.setattr(Fusion, "embed_branches", lambda self, clips: [telling, noise])
    model = build(ModelConfig((Branch("plain_gei"), Branch("plain_gei"))))
    validation = Validation(store, [np.arange(64)], protocol_for(store.table))
    assert validation.rank1(model) < validation.choose_weights(model)
    assert model.config.branches[0].weight > 0.7


def test_nan_stops_the_run_and_keeps_the_last_good_step(train_tiny):
    @register_loss("Doomed")
    class Doomed(nn.Module):
        calls = 0

        def forward(self, vectors, labels):
            self.calls += vectors.requires_grad
            return vectors.sum() * (torch.nan if self.calls > 3 else 0)

    with pytest.raises(GaitError, match=r"NaN or infinite by step 4.*Step 3 is kept.*learning_rate"):
        train_tiny("losses.Doomed={}", "train.checkpoint_seconds=0")
    assert all(weights.isfinite().all() for weights in load("runs/tiny/last_good.safetensors").parameters())
    assert not Path("runs/tiny/model.safetensors").exists()


def test_collapse_is_reported_early_and_once(train_tiny, capsys):
    @register_backbone("blind", takes="energy")
    class Blind(nn.Linear):
        def __init__(self, height):
            super().__init__(1, 8)

        def forward(self, energy):
            return super().forward(torch.ones(len(energy), 1))

    train_tiny(out="healthy")
    assert "collapsed" not in capsys.readouterr().err
    train_tiny("model.networks.gei_cnn=false", "model.networks.blind={}")
    notes = capsys.readouterr().err
    assert "by step 1 the embeddings have collapsed" in notes and notes.count("collapsed") == 1


def test_a_fusion_recipe_trains_its_parts_and_joins_them_unchanged(tiny, store_path):
    Path("moving.toml").write_text("\n".join(['extends = "tiny.toml"', *SEQUENCES]))
    Path("both.toml").write_text('model.start_from = ["moving.toml", "tiny.toml"]\ntrain.steps = 0')
    fused = load(train("both.toml", store_path, overrides=["train.steps=2"]).model)
    parts = [load("runs/moving"), load("runs/tiny")]
    assert [part.config.recipe["train"]["steps"] for part in parts] == [2, 2]
    assert all(map(same_weights, fused.networks, [part.networks[0] for part in parts]))
    assert (fused.config.window, fused.config.trained_on) == (8, parts[0].config.trained_on)


def test_a_fusion_of_other_seeds_is_the_same_method_and_one_of_other_parts_or_weights_is_not(store_path):
    Path("linear.toml").write_text(
        'extends = "tiny.toml"\nmodel.networks = {gei_cnn = false, gei_linear = {}}'
    )
    Path("both.toml").write_text('model.start_from = ["linear.toml", "tiny.toml"]\ntrain.steps = 0')
    changes = [[], ["train.seed=1"], ["train.learning_rate=0.1"], ["model.weights=[0.9, 0.1]"]]
    runs = [train("both.toml", store_path, str(n), ["train.steps=1", *own]) for n, own in enumerate(changes)]
    first, other_seed, *others = (method_of(load(run.model).config) for run in runs)
    assert first == other_seed and len({first, *others}) == 3


def test_fine_tuning_leaves_out_the_people_whom_the_user_marks_as_test(train_tiny, store):
    held_back = store.table.subjects[:3]
    marked = (
        replace(walk, extra={"split": "test" if walk.subject in held_back else "train"})
        for walk in store.table.walks
    )
    start = f"model.start_from={train_tiny('data.protocol=all', 'train.steps=0').model}"
    run = train("finetune", store.table.with_rows(marked), overrides=[start, "train.steps=1"])
    assert list(load(run.model).config.trained_on[0].subjects) == store.table.subjects[3:]


@pytest.mark.parametrize("network", ["gaitbase.width=2", "in_parts={}"])
def test_a_model_that_gives_parts_trains_and_is_fine_tuned(train_tiny, store, network):
    @register_backbone("in_parts", takes="frames")
    class InParts(nn.Linear):
        def __init__(self, height):
            super().__init__(height * 44 // 4, 8)

        def forward(self, frames):
            return super().forward(frames.amax(1).reshape(len(frames), 4, -1))

    start = train_tiny(SEQUENCES[0], f"model.networks.{network}", "model.window=8", "train.steps=1").model
    overrides = [f"model.start_from={start}", "train.steps=1", "model.window=10"]
    tuned = load(train("finetune", store, overrides=overrides).model)
    assert not tuned.euclidean and not any(map(torch.equal, load(start).parameters(), tuned.parameters()))


def test_stated_weights_are_each_starting_models_share(train_tiny, store_path):
    train_tiny(*SEQUENCES, "train.steps=1", out="moving")
    train_tiny("train.steps=1", out="still")
    Path("both.toml").write_text('model.start_from = ["moving", "still"]\ntrain.steps = 0')
    fused = load(train("both.toml", store_path, overrides=["model.weights=[0.77, 0.23]"]).model)
    assert [branch.weight for branch in fused.config.branches] == [0.77, 0.23]
    with pytest.raises(GaitError, match="one weight for each entry"):
        train("both.toml", store_path, "other", ["model.weights=[1]"])


def test_fine_tuning_works_from_two_people_with_two_walks(train_tiny, store, monkeypatch, tmp_path):
    start = train_tiny("model.networks.3d_cnn.width=2", "model.window=8", "model.mirror=true").model
    monkeypatch.setattr(file, "BUNDLED", start)
    two = store.table.subjects[1:4:2]
    data = tmp_path / store_with(store, lambda walk: walk.subject in two and walk.sequence in "01")
    before, after = load(start), load(train("finetune", data, overrides=["train.steps=3"]).model)
    assert not same_weights(before, after)
    assert [people.subjects for people in after.config.trained_on] == [
        before.config.trained_on[0].subjects,
        tuple(two),
    ]
    assert after.config.mirror and after.config.branches == before.config.branches
    assert str(tmp_path) not in json.dumps(after.config.recipe)


def test_batch_norm_stays_frozen_after_a_validation(train_tiny):
    before = load(train_tiny(out="first").model)
    overrides = ["model.start_from=first", "train.freeze_batch_norm=true", "validation.every=1"]
    assert all(map(torch.equal, before.buffers(), load(train_tiny(*overrides).model).buffers()))


@pytest.mark.parametrize("override", ["model.window=12", "preprocessing.height=128"])
def test_a_conflict_with_the_starting_model_is_refused(train_tiny, override):
    train_tiny(*SEQUENCES, "train.steps=1", out="first")
    with pytest.raises(GaitError, match=f"{override.split('=')[0]} conflicts"):
        train_tiny("model.start_from=first", override)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.window=20", "model.window has no effect"),
        ("augment.half_rate=0.5", "augment.half_rate has no effect"),
        ("model.networks.gei_cnn.widht=8", "model.networks.gei_cnn.width"),
        ("model.networks.gei_cnn.attention=no", "true or false"),
        ("model.networks.gei_cnn.width=0", "Check model.networks"),
        ("model.networks.gei_cnn=false", "names no model"),
        ("model.start_from=runs/absent", "no model at"),
        ("train.freeze_batch_norm=true", "no batch-norm statistics"),
    ],
)
@pytest.mark.filterwarnings("ignore:Initializing zero-element")
def test_model_mistakes_are_named(train_tiny, override, message):
    with pytest.raises(GaitError, match=message):
        train_tiny(override)


def test_energy_images_train_a_gei_network_but_no_sequence_network(train_tiny, store):
    data = store_with(store, lambda walk: True, frames=False)
    with pytest.raises(GaitError, match="this model reads frames"):
        train_tiny(*SEQUENCES, "validation.share=0", data=data)
    assert train_tiny("validation.share=0", data=data).model.is_file()


def test_people_with_one_walk_each_are_refused(train_tiny, store):
    with pytest.raises(GaitError, match="has one walk"):
        train_tiny("validation.share=0", data=store_with(store, lambda walk: walk.sequence == "0"))


def test_without_steps_nobody_was_trained_on(train_tiny):
    assert load(train_tiny(*SEQUENCES[1:], "train.steps=0").model).config.trained_on == ()


def test_a_classical_method_is_fitted_to_the_whole_training_half(store, monkeypatch):
    met = []
    Path("fitted.toml").write_text("[model.networks.pca]")
    fit = ClassicalEmbedder.fit
    monkeypatch.setattr(ClassicalEmbedder, "fit", lambda self, clips: fit(self, met.extend(clips) or met))
    run = train("fitted.toml", store.path, overrides=["train.steps=20"])
    half = protocol_for(store.table).split(store.table).train
    assert [clip.walk for clip in met] == [walk for walk in store.table.walks if walk.subject in half]
    assert set(load(run.model).config.trained_on[0].subjects) == half and not run.metrics.exists()
    with pytest.raises(GaitError, match=r"batch\.people has no effect"):
        train("fitted.toml", store.path, "other", ["batch.people=4"])


def test_a_method_that_learns_nothing_was_trained_on_nobody(store):
    Path("plain.toml").write_text("[model.networks.geni]")
    assert load(train("plain.toml", store.path).model).config.trained_on == ()


def test_real_casia_a_leaves_half_its_people_unseen(casia_a):
    (people,) = load(train("casiaa", casia_a, overrides=["train.steps=2"]).model).config.trained_on
    everyone = sorted(path.name for path in casia_a.iterdir() if path.is_dir())
    assert people.subjects == tuple(everyone[::2])


def test_one_override_needs_no_list(tiny, store_path):
    assert load(train(tiny, store_path, overrides="train.steps=1").model).config.recipe["train"]["steps"] == 1


def test_people_in_doubt_are_not_trained_on(train_tiny, store):
    first, *others = store.table.walks
    with pytest.raises(GaitError, match="marks none of these people as train"):
        train_tiny(data=store.table.with_rows([replace(first, extra={"split": "test"}), *others]))
    with pytest.raises(GaitError, match="the same person"):
        train_tiny(data=[replace(first, subject="Ann"), replace(first, subject="ann")])
