"""`eval` and `embed`, on files."""

import csv
import json
import shutil
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from video.scenes import Walker, masks, paint
from video.scenes import save as save_video

import gaitembed
from gaitembed.cli import main
from gaitembed.data.sources import open_source
from gaitembed.data.store import prepare
from gaitembed.evaluation import unseen
from gaitembed.models import build, save
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Table, Walk

PEOPLE = ["01", "02", "03", "04"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def evaluated(*arguments):
    result = run("eval", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout, parse_constant=pytest.fail)


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


def write_walk(folder, person, take):
    """A figure whose trunk is as wide as the person's number says. Each take swings the legs differently."""
    folder.mkdir(parents=True)
    for time in range(30):
        mask, x = np.zeros((120, 200), np.uint8), 50 + 3 * time
        swing = round(16 * np.sin(time / 4 + take / 3))
        cv2.circle(mask, (x, 20), 7, 255, -1)
        cv2.rectangle(mask, (x - 4 * person, 26), (x + 4 * person, 66), 255, -1)
        for foot in (x - swing, x + swing):
            cv2.line(mask, (x, 66), (foot, 106), 255, 6)
        cv2.imwrite(str(folder / f"{time + 1:08d}.png"), mask)


def model_trained_on(*people):
    return build(ModelConfig((Branch("plain_gei"),), trained_on=people))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("people")
    for person, take in product(PEOPLE, range(2)):
        write_walk(root / person / f"walk{take}", int(person), take)
    return root


def test_plain_gei_recognises_real_people_in_the_same_view(casia_a):
    result = evaluated(casia_a, "--model", "gei")
    assert result["rank1"]["same_view"] >= 95
    assert list(result["eer"]["by_view_difference"]) == ["0", "45", "90"]
    assert {(cell["probes"], cell["gallery_walks"]) for cell in result["cells"]} == {
        (2 * result["people"],) * 2
    }


def test_the_table_goes_to_stdout_and_to_files(folders, tmp_path):
    result = run(
        "eval", folders, "--model", "gei", "--csv", tmp_path / "t.csv", "--latex", tmp_path / "t.tex"
    )
    assert ["0", "100.00", "100.00", "100.00", "100.00", "0.00", "25.00"] in map(
        str.split, result.stdout.split("\n")
    )
    assert all(fact in result.stderr for fact in ("Model: gei", str(folders), "Device: "))
    with (tmp_path / "t.csv").open() as file:
        assert [(row["row"], row["rank1"]) for row in csv.DictReader(file)] == [
            ("view difference", "100.0"),
            ("view pair", "100.0"),
        ]
    assert "0 & 100.00 &" in (tmp_path / "t.tex").read_text()


def test_python_gives_the_commands_result(folders):
    evaluation = gaitembed.evaluate("gei", folders)
    assert json.loads(json.dumps(evaluation.to_dict())) == evaluated(folders, "--model", "gei")


def test_people_who_were_trained_on_are_left_out(folders, tmp_path):
    save(model_trained_on(People("manifest", ("01", "99"))), tmp_path / "some")
    result = evaluated(folders, "--model", tmp_path / "some")
    assert (result["people"], result["left_out"], result["cells"][0]["gallery_people"]) == (3, 1, 3)
    save(model_trained_on(People("folders", tuple(PEOPLE))), tmp_path / "everyone")
    assert "nobody unseen is left" in refusal("eval", folders, "--model", tmp_path / "everyone")


@pytest.mark.parametrize(
    ("trained", "tested", "is_unseen"),
    [
        ("oumvlp", "oumvlp", False),
        ("opengait", "oumvlp", False),
        ("oulp", "manifest", False),
        ("oulp", "oumvlp", True),
    ],
)
def test_a_name_is_one_person_except_between_published_data_sets(trained, tested, is_unseen):
    table = Table(tested, Path(), (Walk("", "00002"),))
    assert bool(unseen(model_trained_on(People(trained, ("00002",))), table)) == is_unseen


def test_a_training_person_is_known_in_another_spelling():
    table = Table("folders", Path(), (Walk("", "Jose\N{COMBINING ACUTE ACCENT}"), Walk("", "Jose")))
    assert unseen(model_trained_on(People("folders", ("josé",))), table) == {"Jose"}


def test_a_copied_walk_is_not_a_hit_even_if_rounding_moves_its_vector(folders, tmp_path, monkeypatch):
    kind, random = type(gaitembed.load("gei")), np.random.default_rng(0)
    exact = kind.features
    monkeypatch.setattr(
        kind, "features", lambda *given: (f := exact(*given)) * random.normal(1, 0.01, f.shape)
    )
    for person, name in product(PEOPLE, ("walk", "walk copy")):
        shutil.copytree(folders / person / "walk0", tmp_path / person / name)
    (cell,) = evaluated(tmp_path, "--model", "gei")["cells"]
    assert (cell["rank1"], cell["rank1_mated"], cell["copies"]) == (0, None, 4)


def test_a_source_without_probes_is_named(folders, tmp_path):
    (manifest := tmp_path / "walks.csv").write_text(f"path,subject\n{folders}/01/walk0,01")
    assert f"{manifest}: there is no probe" in refusal("eval", manifest, "--model", "gei")


def test_a_manifest_chooses_the_people_and_their_roles(folders, tmp_path):
    rows = ["Path,Subject,Split,Role", f"{folders}/01/walk0,01,train,"]
    rows += [f"{folders}/{person}/walk1,{person},test,gallery" for person in ("02", "03")]
    rows += [f"{folders}/{person}/walk0,{person},test,probe" for person in ("02", "04")]
    manifest = tmp_path / "walks.csv"
    manifest.write_text("\r\n".join(rows), encoding="utf-8-sig")
    result = evaluated(manifest, "--model", "gei")
    assert (result["people"], result["rank1"]["same_view"], result["rank1_mated"]["same_view"]) == (
        3,
        50,
        100,
    )
    assert "not replaced" in refusal("eval", manifest, "--csv", manifest)
    assert "not replaced" in refusal("embed", folders, "--out", manifest)


def test_plain_gei_takes_the_standard_alignment_on_a_benchmark(tmp_path):
    for person, view, take in product((1, 2, 4), ("000", "090"), range(2)):
        write_walk(tmp_path / f"Silhouette_{view}-0{take}" / f"{person:05d}", person, take)
    result = evaluated(tmp_path, "--model", "gei")
    assert result["preprocessing"].startswith("standard")
    assert (result["people"], result["absent"], result["rank1"]["cross_view"]) == (2, 5152, 100)
    assert "holds none of them" in refusal("eval", tmp_path, "--model", "gei", "--protocol", "casia-b")


def test_plain_gei_takes_a_stores_preprocessing(folders, tmp_path):
    preprocessing = Preprocessing("standard", 128)
    store = prepare(open_source(folders), tmp_path / "store", preprocessing)
    assert evaluated(store.path, "--model", "gei")["preprocessing"] == str(preprocessing)


def test_each_fold_is_scored_with_its_own_model(folders, tmp_path):
    rows = [f"{folders}/{p}/walk{take},{p:0>7},55,0{take}" for p, take in product(PEOPLE, range(2))]
    (tmp_path / "oulp.csv").write_text("\n".join(["path,subject,view,sequence", *rows]))
    arguments = []
    for fold, (train, test) in enumerate([(PEOPLE[:1], PEOPLE[1:]), (PEOPLE[2:], PEOPLE[:2])]):
        (tmp_path / f"CV{fold}.txt").write_text("\n".join(test))
        save(model_trained_on(People("oulp", tuple(p.zfill(7) for p in train))), tmp_path / f"model{fold}")
        arguments += ["--model", tmp_path / f"model{fold}", "--protocol", f"oulp:{tmp_path}/CV{fold}.txt"]
    result = evaluated(tmp_path / "oulp.csv", *arguments)
    assert [(fold["people"], fold["left_out"]) for fold in result["folds"]] == [(3, 0), (2, 0)]
    assert result["chance"]["same_view"] == pytest.approx((33.33 + 50) / 2, abs=0.01)
    assert result["spread"]["chance"]["same_view"] == pytest.approx((50 - 33.33) / 2**0.5, abs=0.01)
    assert "3 models cannot be paired with 2" in refusal(
        "eval", tmp_path / "oulp.csv", *arguments, "--model", "gei"
    )


def test_different_methods_are_compared_and_only_seeds_are_averaged(folders, tmp_path):
    for seed, steps in ((0, 1), (1, 1), (0, 2)):
        config = ModelConfig((Branch("plain_gei"),), recipe={"train": {"seed": seed, "steps": steps}})
        save(build(config), tmp_path / f"m_{seed}{steps}")
    names = ["geni", *(tmp_path / name for name in ("m_01", "m_02", "m_11"))]
    arguments = [folders, *(word for name in names for word in ("--model", name))]
    template, seeds, longer = evaluated(*arguments)["methods"]
    assert template == evaluated(folders, "--model", "geni")
    assert [fold["model"][-2:] for fold in (*seeds["folds"], longer)] == ["01", "11", "02"]

    printed = run("eval", *arguments, "--latex", tmp_path / "t.tex", "--csv", tmp_path / "t.csv").stdout
    assert [str(names[2]), "robust", "4", "100.00"] in (line.split()[:4] for line in printed.splitlines())
    assert r"m\_11 & robust & 4 & 100.00 $\pm$ 0.00" in (tmp_path / "t.tex").read_text()
    with (tmp_path / "t.csv").open() as file:
        assert {row["model"] for row in csv.DictReader(file) if "mean" in row["row"]} == {str(names[1])}
    assert "one method" in refusal("eval", *arguments, "--report", tmp_path / "r.html")


def fingerprints(source):
    return tuple(each[:16] for each in gaitembed.load("gei").describe(source).fingerprints)


def test_training_people_are_known_by_content_and_every_row_leaves_them_out(folders, tmp_path):
    known = People("folders", ("renamed",), fingerprints(folders / "03" / "walk1"))
    save(model_trained_on(known, People("folders", ("01",))), tmp_path / "tuned")
    alone = evaluated(folders, "--model", tmp_path / "tuned")
    assert (alone["people"], alone["left_out"]) == (2, 2)
    for order in (["geni", tmp_path / "tuned"], [tmp_path / "tuned", "geni"]):
        rows = evaluated(folders, "--model", order[0], "--model", order[1])["methods"]
        assert [(row["left_out"], [walk["subject"] for walk in row["gallery"]]) for row in rows] == [
            (2, ["02", "04"])
        ] * 2
    save(model_trained_on(People("folders", ("others",), fingerprints(folders))), tmp_path / "all")
    assert "nobody unseen" in refusal("eval", folders, "--model", tmp_path / "all")


def test_the_user_names_the_rows(folders):
    arguments = [folders, "--model", "gei", "--model", "geni", "--model", "gei"]
    result = evaluated(*arguments, "--name", "both", "--name", "both", "--name", "plain")
    assert [(row["name"], len(row.get("folds", "1"))) for row in result["methods"]] == [
        ("both", 2),
        ("plain", 1),
    ]
    assert [(each["method"], each["against"]) for each in result["differences"]] == [("plain", "both")]
    assert "3 models came with 1 names" in refusal("eval", *arguments, "--name", "x")


def test_methods_are_not_compared_across_protocols_nor_protocols_averaged(folders, tmp_path):
    (tmp_path / "ids.txt").write_text("1\n2\n")
    folds = ["--protocol", "general", "--protocol", f"general:{tmp_path}/ids.txt"]
    assert "different people" in refusal("eval", folders, "--model", "gei", "--model", "geni", *folds)
    assert "not folds of one" in refusal("eval", folders, "--protocol", "ccpg", "--protocol", "ccpg-reid")


@pytest.mark.parametrize("option", ["--csv", "--latex", "--submission"])
def test_an_output_replaces_only_its_own_kind(folders, tmp_path, option):
    save(model_trained_on(), tmp_path / "model")
    (tmp_path / "walks.csv").write_text("path,subject\n")
    (tmp_path / "paper.tex").write_text("\\begin{table}\n\\centering\n\\caption{Mine}")
    for file in tmp_path.iterdir():
        before = file.read_bytes()
        assert "not replaced" in refusal("eval", folders, "--model", "gei", option, file)
        assert file.read_bytes() == before
    assert "not replaced" in refusal("eval", folders, option, tmp_path / "t", "--report", tmp_path / "t")


def test_a_table_replaces_an_earlier_table(folders, tmp_path):
    files = ["--csv", tmp_path / "t.csv", "--latex", tmp_path / "t.tex"]
    for models in (["--model", "geni"], [], ["--model", "geni"]):
        assert run("eval", folders, "--model", "gei", *models, *files).exit_code == 0


def test_the_output_says_which_walks_were_the_gallery(folders):
    assert (
        "first walk or recording in each view: walk0 (4 walks)"
        in run("eval", folders, "--model", "gei").stdout
    )
    paths = [walk["path"] for walk in evaluated(folders, "--model", "gei")["gallery"]]
    assert paths == [str(folders / person / "walk0") for person in PEOPLE]


def test_videos_score_as_their_store_does_and_a_shared_recording_is_said(tmp_path):
    def film(person, name, takes):
        walkers = [Walker(masks(person, 90 + 180 * n, 30, take), 4 + 40 * n) for n, take in enumerate(takes)]
        save_video(tmp_path / "people" / str(person) / name, paint(walkers, 40 * len(takes)))

    def scored(source):
        arguments = [tmp_path / source, "--model", "gei", "--segmenter", "background"]
        return evaluated(*arguments), run("eval", *arguments).stdout

    for person in range(2):
        film(person, "a.mp4", (0, 1))
    run("prepare", tmp_path / "people", "--out", tmp_path / "store", "--segmenter", "background")
    (direct, text), (stored, _) = scored("people"), scored("store")
    assert (direct["cells"], direct["gallery"]) == (stored["cells"], stored["gallery"])
    assert direct["same_recording"] == stored["same_recording"] == direct["cells"][0]["probes"] == 2
    assert "2 probes come from the same recording" in text

    # Another segmenter gives other masks, so a recording is also known by its file.
    source = gaitembed.open(tmp_path / "store").walks[0].source_fingerprint
    save(model_trained_on(People("folders", ("renamed",), (source[:16],))), tmp_path / "tuned")
    assert evaluated(tmp_path / "store", "--model", tmp_path / "tuned")["left_out"] == 1

    film(0, "b.mp4", (2,))
    result = evaluated(tmp_path / "people", "--model", "gei", "--segmenter", "background")
    assert (result["same_recording"], result["cells"][0]["probes"], len(result["gallery"])) == (0, 1, 4)


def test_a_condition_column_gives_a_row_for_each_condition(folders, tmp_path):
    rows = [
        f"{folders}/{p}/walk{n},{p},{'coat' if p < '04' else 'bag'}" for p, n in product(PEOPLE, range(2))
    ]
    (manifest := tmp_path / "walks.csv").write_text("\n".join(["path,subject,condition", *rows]))
    result = evaluated(manifest, "--model", "gei")
    assert [(cell["probe_set"], cell["probes"]) for cell in result["cells"]] == [
        ("", 4),
        ("coat", 3),
        ("bag", 1),
    ]
    assert list(result["probe_sets"]) == ["coat", "bag"]
    lines = run("eval", manifest, "--model", "gei", "--report", tmp_path / "r.html").stdout.splitlines()
    assert [line.split()[:2] for line in lines[4:7]] == [[name, "100.00"] for name in ("All", "coat", "bag")]


def test_vectors_score_as_their_walks_do(folders, tmp_path):
    run("embed", folders, "--model", "gei", "--out", tmp_path / "v.npz")
    expected = evaluated(folders, "--model", "gei")["cells"]
    assert evaluated(tmp_path / "v.npz", "--model", "gei")["cells"] == expected
    alone = evaluated(tmp_path / "v.npz", "--name", "theirs")
    assert (alone["cells"], alone["name"]) == (expected, "theirs")
    save(model_trained_on(People("folders", ("01",))), tmp_path / "tuned")
    run("embed", folders, "--model", tmp_path / "tuned", "--out", tmp_path / "v.npz")
    assert evaluated(tmp_path / "v.npz", "--model", tmp_path / "tuned")["left_out"] == 1
    assert "with --model" in refusal("eval", tmp_path / "v.npz")


def test_embed_writes_labelled_unit_vectors_that_load_without_pickle(folders, tmp_path):
    write_walk(tmp_path / "visitor", 2, 0)
    result = run(
        "embed", folders, tmp_path / "visitor", "--model", "gei", "--out", tmp_path / "new" / "e.npz"
    )
    assert (result.exit_code, result.stdout) == (0, "")
    with np.load(tmp_path / "new" / "e.npz", allow_pickle=False) as arrays:
        assert set(arrays) >= {"embeddings", "path", "subject", "view", "sequence"}
        vectors = arrays["embeddings"]
        assert arrays["subject"].tolist() == [*sorted(PEOPLE * 2), ""]
        assert arrays["path"][2] == str(folders / "02" / "walk0")
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(vectors[-1], vectors[2], atol=1e-6)


def test_a_failed_embed_keeps_the_earlier_file(folders, tmp_path):
    run("embed", folders, "--model", "gei", "--out", out := tmp_path / "e.npz")
    earlier = out.read_bytes()
    assert "gone" in refusal("embed", folders, tmp_path / "gone", "--model", "gei", "--out", out)
    assert out.read_bytes() == earlier


def four_vectors(**labels):
    return {"embeddings": np.eye(4), "subject": ["ann", "ann", "bo", "bo"]} | labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"subject": ["ann", "Ann", "bo", "bo"]}, "'ann' the same person as 'Ann'"),
        ({"view": ["door", "door", "Door", "Door"]}, "the same view"),
        ({"view": ["90", "90", "90", ""]}, "has no view"),
        ({"views": [0, 0, 0, 0]}, "unknown key 'views'"),
    ],
)
def test_doubtful_labels_are_refused(labels, message):
    with pytest.raises(gaitembed.GaitError, match=message):
        gaitembed.evaluate(None, four_vectors(**labels))


def test_a_dict_takes_a_manifests_columns():
    vectors = four_vectors(split=["train", "", "test", ""], condition=["", "bag", "", "Bag"])
    own, everyone = (gaitembed.evaluate(None, vectors, name).to_dict() for name in (None, "all"))
    assert (own["people"], own["split"]) == (1, "the manifest's split column")
    assert (everyone["people"], everyone["split"], list(everyone["probe_sets"])) == (2, None, ["bag"])
    roles = four_vectors(role=["gallery", "probe", "gallery", ""])
    assert [cell["probes"] for cell in gaitembed.evaluate(None, roles).to_dict()["cells"]] == [1]
