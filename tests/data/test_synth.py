import json
import re

import cv2
import pytest
from click.testing import CliRunner
from data.blocks import ROBUST, labels, save_people

import gaitembed
from gaitembed import GaitError
from gaitembed.cli import main
from gaitembed.data.reader import read_clips
from gaitembed.data.sources import open_source
from gaitembed.models import save
from gaitembed.simulation.datasets import synthesize
from gaitembed.walks.preprocessing import Preprocessing

OULP = "OULP-C1V2_Pack/OULP-C1V2_NormalizedSilhouette(88x128)"


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("layout", "view", "read_as", "first", "file", "shape"),
    [
        ("folders", 90, "folders", ("001", "090", "01"), "001/view090-01/0001.png", (240, 320)),
        ("manifest", 90, "manifest", ("001", "090", "01"), "manifest.csv", None),
        ("oumvlp", 90, "oumvlp", ("00001", "090", "00"), "Silhouette_090-00/00001/0001.png", (240, 320)),
        ("oumvlp-gei", 90, "oumvlp", ("00001", "090", "00"), "GEI/090-00/00001.png", (128, 88)),
        ("oulp", 85, "oulp", ("0000001", "85", "00"), f"{OULP}/Seq00/0000001/00000001.png", (128, 88)),
        ("casia-a", 0, "casia-a", ("aaa", "00", "1"), "aaa/00_1/aaa-00_1-001.png", (240, 352)),
        (
            "casia-b",
            90,
            "casia-b",
            ("001", "090", "bg-01"),
            "001/bg-01/090/001-bg-01-090-001.png",
            (240, 320),
        ),
        ("casia-c", 90, "casia-c", ("001", "", "fb00"), "001/fn00/001.png", (240, 320)),
        ("opengait", 90, "opengait", ("0001", "090", "seq0"), "0001/seq0/090/090.pkl", None),
    ],
)
def test_each_layout_is_written_as_published_and_read_back(
    tmp_path, layout, view, read_as, first, file, shape
):
    synthesize(tmp_path, 2, layout, views=[view], frames=14)
    assert (tmp_path / file).is_file()
    assert shape is None or cv2.imread(str(tmp_path / file), cv2.IMREAD_UNCHANGED).shape == shape
    table = open_source(tmp_path)
    assert (table.layout, labels(table)[0], table.simulated) == (read_as, first, True)
    assert len(list(read_clips(table, ROBUST))) == len(table.walks)


@pytest.mark.parametrize(
    ("layout", "views", "frame", "pickle", "sets"),
    [
        ("gait3d", [0], "0001/camid0_videoid1/seq1/human_crop_f10.png", "0001/camid*/seq1/seq1.pkl", 0),
        ("grew", [90], "test/probe/*/*_gei.png", "00001train/00/*/*.pkl", 0),
        ("sustech1k", [90], "0000/00-nm/090/Sils_aligned/*.png", "0000/01-nm/090/06-090-*.pkl", 9),
        ("ccpg", [1, 2], "100/U0_D0_BG/01_0/00000005.png", "100/U0_D0/01_0/01_0-aligned-sils.pkl", 4),
        ("casia-c", [90], "001/fq01/001.png", "001/fq01/*.pkl", 4),
    ],
)
def test_a_data_set_has_the_same_tasks_as_frames_pickles_and_a_store(
    tmp_path, layout, views, frame, pickle, sets
):
    for form, file in ((layout, frame), (f"{layout}-pkl", pickle)):
        synthesize(tmp_path / form, 4, form, views=views, frames=12)
        assert any((tmp_path / form).glob(file))
    run("prepare", tmp_path / layout, "--out", tmp_path / "store", "--alignment", "standard")
    model = gaitembed.load("gei").adapted(Preprocessing("standard"))
    results = []
    for source in (layout, f"{layout}-pkl", "store"):
        result = gaitembed.evaluate(model, tmp_path / source).to_dict()
        assert (result["protocol"], len(result["probe_sets"]), result["simulated"]) == (layout, sets, True)
        results.append([(c["probe_set"], c["probes"], c["gallery_walks"]) for c in result["cells"]])
    assert results[0] == results[1] == results[2]


def test_eval_writes_grews_submission(tmp_path):
    synthesize(tmp_path / "grew", 4, "grew", views=[90], frames=12)
    printed = run("eval", tmp_path / "grew", "--model", "gei", "--submission", tmp_path / "submission.csv")
    assert "mINP" in printed
    rows = [line.split(",") for line in (tmp_path / "submission.csv").read_text().splitlines()[1:]]
    assert {key: sorted(people) for key, *people in rows} == {
        folder.name: ["1", "1", "2", "2"] for folder in (tmp_path / "grew/test/probe").iterdir()
    }


def test_oumvlp_lacks_some_sequences_and_tests_its_last_odd_id(tmp_path):
    synthesize(tmp_path, 3, "oumvlp", frames=10)
    table = open_source(tmp_path)
    assert 0.8 * 84 < len(table.walks) < 84
    assert (table.split.train, table.split.test) == ({"00001"}, {"00002", "00003"})


def test_only_the_same_command_may_write_into_a_used_folder(tmp_path):
    def write(seed):
        synthesize(tmp_path / "out", 2, seed=seed, views=[90], frames=10)
        return [path.read_bytes() for path in sorted(tmp_path.rglob("*.png"))]

    assert write(0) == write(0)
    with pytest.raises(GaitError, match="other simulated people"):
        write(1)
    with pytest.raises(GaitError, match="not an empty folder"):
        synthesize(tmp_path, 2)


def test_synth_prepare_and_info(tmp_path):
    run("synth", "--out", tmp_path / "set", "--people", 2, "--views", "0,90", "--frames", 14)
    assert "8 walks of 2 people (simulated)" in run(
        "prepare", tmp_path / "set", "--out", tmp_path / "store", "--height", 128
    )
    facts = json.loads(run("info", tmp_path / "store", "--json"))
    assert (facts["kind"], facts["subjects"], facts["sequences"]) == ("store", 2, 8)
    assert (facts["views"], facts["simulated"], facts["preprocessing"]["height"]) == (
        ["000", "090"],
        True,
        128,
    )


def test_info_on_a_source_a_run_and_a_gallery(tmp_path):
    assert re.search(r"sequences +4\n", run("info", save_people(tmp_path / "people")))
    save(gaitembed.load("gei"), tmp_path / "run/model.safetensors")
    assert json.loads(run("info", tmp_path / "run", "--json"))["networks"] == ["plain_gei"]
    run("index", tmp_path / "people", "--model", "gei", "--out", tmp_path / "office.gallery")
    facts = json.loads(run("info", tmp_path / "office.gallery", "--json"))
    assert (facts["kind"], facts["subjects"], facts["sequences"]) == ("gallery", 2, 4)
