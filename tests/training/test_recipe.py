from pathlib import Path

import pytest

from gaitembed import GaitError
from gaitembed.training.recipe import SHIPPED, find_recipe, read_recipe


def test_later_layers_win_and_tables_merge():
    Path("parts").mkdir()
    Path("parts/base.toml").write_text("[train]\nsteps = 1\nseed = 2\nwarmup = 0.3")
    Path("top.toml").write_text('extends = "parts/base.toml"\n[train]\nsteps = 4\nseed = 5')
    train = read_recipe("top.toml", ["train.steps=6", "train.precision=float32"]).settings.train
    assert (train.steps, train.seed, train.warmup, train.precision) == (6, 5, 0.3, "float32")


def test_losses_add_to_the_default_two_and_false_removes_one(tiny):
    overrides = ["losses.SupConLoss.temperature=0.2", "losses.ContrastiveLoss=false"]
    losses = read_recipe(tiny, overrides).settings.losses
    assert {name: loss.options for name, loss in losses.items()} == {
        "TripletMarginLoss": {"margin": 0.2},
        "SupConLoss": {"temperature": 0.2},
    }


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train.stpes=3"], "nearest valid one is train.steps"),
        (["train.lr=0.1"], "nearest valid one is train.learning_rate"),
        (["lr=0.1"], "nearest valid one is train.learning_rate"),
        (["train.drops=[20000,40000]"], "shares of the steps"),
        (["steps=3"], "nearest valid one is train.steps"),
        (["trian.steps=3"], "nearest valid one is train"),
        (["data.simulate.peple=3"], "nearest valid one is data.simulate.people"),
        (["data.simulate.walks=3"], "data.simulate.people is missing"),
        (["train.steps=many"], "train.steps must be a whole number"),
        (["train.steps=true"], "train.steps must be a whole number"),
        (["train.steps=-1"], "at least 0"),
        (["train.learning_rate=inf"], "finite"),
        (["augment.flip=2"], "augment.flip must be at most 1, not 2"),
        (["train.precision=half"], "'bfloat16'"),
        (["train=3"], "train must be a table"),
        (["losses.SupConLoss.miner.margin=1"], "losses.SupConLoss.miner.name is missing"),
        (["model.start_from=3"], "model.start_from must be text"),
        ([f"train{'.a' * 5000}=1"], "unknown key train.a"),
        ([f"train.drops={'[' * 5000}"], "more than 10 deep"),
        (["train.steps"], "key=value"),
        (["validation.share=0", "validation.every=5"], "validation.every has no effect"),
        (["train.steps=0", "augment.flip=0"], "augment.flip has no effect"),
        (["data.simulate.people=9", "data.source=x"], "data.source has no effect"),
        (["model.start_from=bundled", "model.networks.gei_cnn.width=8"], "width has no effect"),
    ],
)
def test_mistakes_are_named(tiny, overrides, message):
    with pytest.raises(GaitError, match=message):
        read_recipe(tiny, overrides)


def test_a_later_layer_may_switch_off_what_an_earlier_one_set(tiny):
    assert read_recipe(tiny, ["train.steps=0"]).settings.train.steps == 0
    data = read_recipe(tiny, ["data.simulate.people=9"], data="mine").settings.data
    assert (data.source, data.simulate) == ("mine", None)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'extends = "bad.toml"', "extends itself"), (b"[train", "not valid TOML"), (b"\xff\xfe[\0", "UTF-8")],
)
def test_broken_files_are_named(content, message):
    Path("bad.toml").write_bytes(content)
    with pytest.raises(GaitError, match=message):
        read_recipe("bad.toml")


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000 + "]" * 5000,
        "a = " + "{a=" * 5000 + "1" + "}" * 5000,
        "a" + ".a" * 30_000 + " = 1",
        "[losses.SupConLoss" + ".a" * 400 + "]",
    ],
    ids=["lists", "tables", "dotted key", "header"],
)
def test_deep_nesting_is_refused(text):
    Path("deep.toml").write_text(text)
    with pytest.raises(GaitError, match=r"deep\.toml nests"):
        read_recipe("deep.toml")


@pytest.mark.parametrize(("files", "times"), [(1200, 1), (40, 2)], ids=["a chain", "doubling"])
def test_extending_without_end_is_refused(files, times):
    for number in range(files):
        Path(f"{number}.toml").write_text(f"extends = {[f'{number + 1}.toml'] * times}")
    Path(f"{files}.toml").touch()
    with pytest.raises(GaitError, match="extends more than 50 files"):
        read_recipe("0.toml")


def test_a_recipe_saved_on_windows_reads_the_same(tiny):
    Path("windows.toml").write_text(tiny.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_recipe("windows.toml").settings == read_recipe(tiny).settings


@pytest.mark.parametrize("name", ["finetune", "finetune.toml", "recipes/finetune.toml"])
def test_shipped_recipes_are_found_from_anywhere(name):
    assert find_recipe(name) == SHIPPED / "finetune.toml"


def test_an_unknown_name_lists_the_recipes():
    with pytest.raises(GaitError, match="oumvlp_3dcnn_attn"):
        find_recipe("oumvlp")


@pytest.mark.parametrize("data_set", ["oumvlp", "oulp", "casiab"])
@pytest.mark.parametrize("model", ["3dcnn_attn", "gei_attn", "fusion"])
def test_benchmark_recipes_use_the_standard_alignment(data_set, model):
    assert read_recipe(f"{data_set}_{model}").settings.preprocessing.alignment == "standard"


@pytest.mark.parametrize(
    ("name", "message"), [("gaitbase", r"the shipped peers/gaitbase\.$"), ("gaitbase.yaml", "opengait.md")]
)
def test_what_is_no_recipe_leads_to_one(name, message):
    with pytest.raises(GaitError, match=message):
        find_recipe(name)
