"""Each data set as a tree of empty files with made-up vectors, against a scorer that sorts everything."""

import csv
import io
import json
import re
from itertools import product
from statistics import fmean

import cv2
import numpy as np
import pytest

import gaitembed
from gaitembed import GaitError
from gaitembed.datasets import DATA_SETS, DataSet, Protocol, list_walks, protocol_for, recognise
from gaitembed.datasets.splits import numbered
from gaitembed.evaluation import Evaluation, score
from gaitembed.evaluation.scoring import rank_unlabelled
from gaitembed.report.formats import as_submission, as_text
from gaitembed.report.tables import of_method
from gaitembed.simulation import walk_masks


def tree(root, folders, file="{}.pkl", place=""):
    for folder in folders:
        path = root / folder / file.format(folder.rpartition("/")[2])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    layout, found = recognise(path)
    assert found == root
    return list_walks(layout, root, root / place)


def partition(file, train, test, **more):
    file.write_text(json.dumps({"TRAIN_SET": train, "TEST_SET": test, **more}))


def some(*levels):
    """Four fifths of the folders that these names make."""
    random = np.random.default_rng(0)
    return ["/".join(names) for names in product(*levels) if random.random() < 0.8]


def vectors_of(folders):
    random = np.random.default_rng(1)
    centres = {person: random.normal(size=6) for person in sorted({f.split("/")[0] for f in folders})}
    return {folder: centres[folder.split("/")[0]] + random.normal(size=6) for folder in folders}


def scored(table, vectors, name=None):
    rows = [
        vectors["/".join(walk.path.split("/")[-len(next(iter(vectors)).split("/")) :])]
        for walk in table.walks
    ]
    return score(table.walks, np.array(rows), protocol_for(table, name))


def by_sorting(vectors, probes, gallery, excluded=lambda probe, other: False):
    """For each probe, the ranks of its mates."""
    rankings = (
        (probe, sorted(gallery, key=lambda other: np.linalg.norm(vectors[probe] - vectors[other])))
        for probe in probes
    )
    return [
        [
            rank
            for rank, other in enumerate((each for each in ranking if not excluded(probe, each)), 1)
            if other.split("/")[0] == probe.split("/")[0]
        ]
        for probe, ranking in rankings
    ]


def pooled(mates):
    mated = [ranks for ranks in mates if ranks]
    assert len(mated) < len(mates), "the case of a probe with no mate should be covered"
    figures = {f"rank{k}": fmean(ranks[0] <= k for ranks in mated) for k in (1, 5, 10)}
    figures["map"] = fmean(fmean(n / rank for n, rank in enumerate(ranks, 1)) for ranks in mated)
    figures["minp"] = fmean(len(ranks) / ranks[-1] for ranks in mated)
    return pytest.approx({name: 100 * share for name, share in figures.items()}, abs=0.0051)


def cross_view(vectors, probes, gallery, view_of, k=1):
    cells = []
    for one, other in product({view_of(folder) for folder in vectors}, repeat=2):
        own, enrolled = [p for p in probes if view_of(p) == one], [g for g in gallery if view_of(g) == other]
        if one != other and own and enrolled:
            cells.append(fmean(bool(ranks) and ranks[0] <= k for ranks in by_sorting(vectors, own, enrolled)))
    return pytest.approx(100 * fmean(cells), abs=0.011)


def figures(scores, mean="all_views"):
    return {name: scores[name][mean] for name in ("rank1", "rank5", "rank10", "map", "minp")}


GAIT3D = some([f"{n:04d}" for n in range(2, 22)], ["camid0_videoid2", "camid13_videoid1"], ["seq0", "seq10"])


@pytest.mark.parametrize("file", ["{}.pkl", "human_crop_f7.png"])
def test_gait3d_ranks_the_listed_probes_against_all_else(tmp_path, file):
    folders = [*GAIT3D, "0099/camid5_videoid1/seq0"]
    probes = list({folder[:4]: folder for folder in folders}.values())
    names = [probe.replace("/", "-") for probe in probes]
    partition(tmp_path / "Gait3D.json", ["0000"], [name[:4] for name in names], PROBE_SET=names)
    vectors = vectors_of(folders)
    evaluation = scored(tree(tmp_path / "2D_Silhouettes", folders, file), vectors)
    result = evaluation.to_dict()
    assert figures(result) == pooled(by_sorting(vectors, probes, set(folders) - set(probes)))
    assert (result["protocol"], result["split"], result["rank1"]["cross_view"]) == (
        "gait3d",
        "Gait3D.json",
        None,
    )
    assert evaluation.cross_view_rank1 == result["rank1"]["all_views"]
    text = as_text(of_method([evaluation]))
    assert f"as misses, the rank-1 of all searches is {evaluation.cross_view_rank1 * 20 / 21:.1f}" in text


def test_gait3d_is_never_scored_by_another_rule_in_silence(tmp_path):
    table, vectors = tree(tmp_path / "data" / "tree", GAIT3D), vectors_of(GAIT3D)
    with pytest.raises(GaitError, match=r"needs the list Gait3D\.json"):
        protocol_for(table)
    with pytest.raises(GaitError, match="PROBE_SET"):
        scored(table, vectors, "all")
    assert "The data is gait3d" in as_text(of_method([scored(table, vectors, "general")]))
    partition(
        elsewhere := tmp_path / "a,b.json", [], ["0002"], PROBE_SET=[GAIT3D[0].replace("/", "-"), "gone"]
    )
    evaluation = scored(table, vectors, f"gait3d:{elsewhere}")
    assert (evaluation.cells[0].probes, evaluation.caveat[-14:]) == (1, "not scored: 1.")


def test_ccpg_has_a_gallery_for_each_set_under_both_its_protocols(tmp_path):
    outfits = ["U0_D0", "U0_D0_BG", "U1_D1", "U2_D2", "U3_D3", "U0_D3", "U1_D0"]
    folders = some([str(n) for n in range(100, 108)], outfits, ["00_1", "07_0", "07_1"])
    folders += [f"199/{outfit}/07_0" for outfit in outfits]
    table, vectors = tree(tmp_path, folders, "00000005.png"), vectors_of(folders)
    gait, reid = (scored(table, vectors, name).to_dict() for name in (None, "ccpg-reid"))

    def camera(folder):
        return folder[-4:-2]

    def same_person_and_camera(probe, other):
        return (probe[:3], camera(probe)) == (other[:3], camera(other))

    sets = {"CL": ("U0_D0(_BG)?", "U1_D1|U2_D2|U3_D3"), "UP": ("U3_D3", "U0_D3"), "DN": ("U1_D0", "U1_D1")}
    for name, patterns in (sets | {"BG": ("U0_D0_BG", "U0_D0")}).items():
        sides = [[f for f in folders if re.fullmatch(pattern, f.split("/")[1])] for pattern in patterns]
        assert gait["probe_sets"][name]["rank1"]["cross_view"] == cross_view(vectors, *sides, camera)
        assert figures(reid["probe_sets"][name]) == pooled(
            by_sorting(vectors, *sides, same_person_and_camera)
        )
    assert list(gait["rank1"]["by_view_difference"]) == ["0"], "cameras are not angles"
    assert protocol_for(table).people == numbered(range(100), range(100, 200), "{:03d}")


def test_sustech1k_chooses_its_sets_by_substring(tmp_path):
    types = ["00-nm", "01-nm", "01-bg", "02-bg-cl", "03-cr-ub-nt", "04-uf-oc", "05-bg"]
    folders = some([f"{n:04d}" for n in range(9)], types, ["000", "000-far", "090-near"])
    with pytest.raises(GaitError, match=r"SUSTech1K\.json"):
        protocol_for(tree(tmp_path, folders, "06-{}-Camera-Sils_aligned.pkl"))
    partition(tmp_path / "SUSTech1K.json", [], [f"{n:04d}" for n in range(9)])
    vectors = vectors_of(folders)
    result = scored(tree(tmp_path, folders, "00-{}-LiDAR-PCDs.pkl"), vectors).to_dict()
    sets = {"Overall": "0[1-4]", "Normal": "01-nm", "Bag": "bg", "Clothing": "cl", "Carrying": "cr"}
    gallery = [folder for folder in folders if "/00-nm/" in folder]
    for name, pattern in (
        sets | {"Umbrella": "ub", "Uniform": "uf", "Occlusion": "oc", "Night": "nt"}
    ).items():
        probes = [folder for folder in folders if re.search(pattern, folder.split("/")[1])]
        for k in (1, 5):
            expected = cross_view(vectors, probes, gallery, lambda folder: folder.split("/")[2], k)
            assert result["probe_sets"][name][f"rank{k}"]["cross_view"] == expected
    assert result["rank1"] == result["probe_sets"]["Overall"]["rank1"]


def test_of_sustech1ks_raw_folders_only_the_aligned_silhouettes_are_walks(tmp_path):
    table = tree(
        tmp_path, [f"0000/00-nm/045/{kind}" for kind in ("Sils_aligned", "Sils_raw", "RGB_raw")], "1.png"
    )
    assert [walk.path for walk in table.walks] == [str(tmp_path / "0000/00-nm/045/Sils_aligned")]


@pytest.mark.parametrize(
    ("form", "file"), [("{0}/{1}", "001.png"), ("{0}/{0}/{1}", "001.png"), ("{0}/{1}/090", "{}.pkl")]
)
def test_casia_c_enrols_two_normal_walks_and_reports_the_rest_apart(tmp_path, form, file):
    walks = ["fn00", "fn01", "fn02", "fn03", "fs00", "fs01", "fq00", "fq01", "fb00", "fb01"]
    folders = [form.format(*folder.split("/")) for folder in some([f"{n:03d}" for n in range(1, 9)], walks)]
    vectors = vectors_of(folders)
    result = scored(tree(tmp_path, folders, file), vectors).to_dict()
    gallery = [folder for folder in folders if re.search("fn0[01]", folder)]
    for name, pattern in {"Normal": "fn0[23]", "Slow": "fs", "Fast": "fq", "Bag": "fb"}.items():
        mates = by_sorting(vectors, [folder for folder in folders if re.search(pattern, folder)], gallery)
        expected = 100 * fmean(ranks[:1] == [1] for ranks in mates)
        assert result["probe_sets"][name]["rank1"]["all_views"] == pytest.approx(expected, abs=0.0051)


@pytest.mark.parametrize("pickled", [False, True])
def test_grew_keeps_its_two_halves_apart_and_ranks_the_unlabelled_probes(tmp_path, pickled):
    enrolled = {f"g{n:05d}x{take}": (f"{n:05d}", take) for n in range(1, 13) for take in (1, 2)}
    probes = ["Zz09Aa12", "0123abcd"]
    if pickled:
        folders = [f"{person}/0{take}/{key}" for key, (person, take) in enrolled.items()]
        folders += [*(f"probe/03/{key}" for key in probes), "00001train/00/abcdEFGH"]
        partition(tmp_path / "GREW.json", ["00001train"], [*(f"{n:05d}" for n in range(1, 13)), "probe"])
    else:
        folders = ["distractor/abcdEFGH", *(f"test/gallery/{enrolled[key][0]}/{key}" for key in enrolled)]
        folders += [*(f"test/probe/{key}" for key in probes), "train/00001/abcdEFGH"]
    table = tree(tmp_path, folders, "{}.pkl" if pickled else "{}_gei.png")
    protocol, random = protocol_for(table), np.random.default_rng(0)
    assert protocol.split(table).train == {"00001train"}
    assert len(protocol.split(table).test) == 12
    vectors = {key: random.normal(size=4) for key in (*enrolled, *probes, "abcdEFGH")}
    rows = np.array([vectors[walk.path[-8:]] for walk in table.walks])

    written = as_submission(
        Evaluation("grew", (), 0, submission=rank_unlabelled(table.walks, rows, protocol, None))
    )
    heading, *lines = csv.reader(io.StringIO(written))
    assert heading == ["videoId", *(f"rank{rank}" for rank in range(1, 21))]
    nearest = {p: sorted(enrolled, key=lambda key: np.linalg.norm(vectors[key] - vectors[p])) for p in probes}
    assert {key: people for key, *people in lines} == {
        probe: [str(int(enrolled[key][0])) for key in keys[:20]] for probe, keys in nearest.items()
    }
    local = score(table.walks, rows, protocol)
    assert (local.cells[0].probes, local.cells[0].gallery_walks) == (12, 12)
    assert "does not compare with published" in local.caveat


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("stranger", ["CCPG.json", "GREW.json", "CASIA-E.json", "ccpg_split.json"])
@pytest.mark.parametrize(
    ("folder", "own"), [("100/nm-01/090", "CASIA-B.json"), ("00002/00/090", "OUMVLP.json")]
)
def test_only_a_data_sets_own_list_counts(tmp_path, folder, own, stranger, inside):
    root, person = tmp_path / "tree", folder.split("/")[0]
    standard = protocol_for(tree(root, [folder]))
    partition((root if inside else tmp_path) / stranger, [person], ["7"])
    assert protocol_for(tree(root, [folder])) == standard
    partition(tmp_path / own, ["7"], [person])
    listed = protocol_for(tree(root, [folder]))
    assert (listed.people.test, listed.people.origin) == ({person}, own)
    assert "not the standard split" in listed.caveat


def test_a_new_data_set_is_one_record(tmp_path, monkeypatch):
    """The example on the architecture page."""
    corridor = DataSet(
        "corridor",
        frames=(r"person(?P<subject>\d{3})/(?P<sequence>day[12])/(?P<view>cam\d)",),
        protocols=(
            Protocol(
                "corridor",
                gallery=("day1",),
                probes={"": ("day2",)},
                people=numbered(train=range(1, 51), test=range(51, 101), spelling="{:03d}"),
            ),
        ),
    )
    monkeypatch.setitem(DATA_SETS, corridor.name, corridor)
    for person, day, camera in product((50, 51, 52), (1, 2), (0, 1)):
        (folder := tmp_path / f"person{person:03d}/day{day}/cam{camera}").mkdir(parents=True)
        for number, mask in enumerate(walk_masks(0, person, day, 90 - 20 * camera, 12)):
            cv2.imwrite(str(folder / f"{number}.png"), mask)
    evaluation = gaitembed.evaluate(gaitembed.load("gei"), tmp_path)
    assert (evaluation.protocol, evaluation.subjects, len(evaluation.cells)) == (
        "corridor",
        {"051", "052"},
        4,
    )
    assert evaluation.preprocessing.startswith("standard")
