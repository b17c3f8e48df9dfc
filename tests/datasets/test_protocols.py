from itertools import compress, product
from pathlib import Path

import pytest

from gaitembed import GaitError
from gaitembed.datasets import protocol_for
from gaitembed.walks.table import Split, Table, Track, Walk

CASIA_B_SEQUENCES = [f"nm-0{n}" for n in range(1, 7)] + ["bg-01", "bg-02", "cl-01", "cl-02"]


def table_of(layout, subjects, views=("",), sequences=("",), split=None):
    walks = (Walk("/".join(labels), *labels) for labels in product(subjects, views, sequences))
    return Table(layout, Path("data"), tuple(walks), split)


def manifest(column, *rows):
    walks = (Walk(f"walk{n}", subject, extra={column: value}) for n, (subject, value) in enumerate(rows))
    return Table("manifest", Path("walks.csv"), tuple(walks))


def split_of(table, name=None):
    return protocol_for(table, name).split(table)


def roles_of(table, name=None, label="sequence"):
    masks = protocol_for(table, name).roles(table.walks)
    return [{getattr(walk, label) for walk in compress(table.walks, mask)} for mask in masks]


def test_oumvlp_trains_on_odd_numbers_but_for_the_last():
    split = split_of(table_of("oumvlp", [f"{n:05d}" for n in range(1, 10308)]))
    assert (len(split.train), len(split.test)) == (5153, 5154)
    assert {"00001", "10305"} <= split.train
    assert {"00002", "10306", "10307"} <= split.test


@pytest.mark.parametrize(
    ("name", "last"), [(None, 74), ("casia-b-lt", 74), ("CASIA-B-MT", 62), ("casia-b-st", 24)]
)
def test_casia_b_splits(name, last):
    people = [f"{n:03d}" for n in range(1, 125)]
    assert split_of(table_of("casia-b", people), name) == Split(set(people[:last]), set(people[last:]))


@pytest.mark.parametrize(
    ("layout", "subject", "view", "sequences", "gallery"),
    [
        ("oumvlp", "00002", "090", ["00", "01"], {"01"}),
        ("opengait", "00002", "090", ["00", "01"], {"01"}),
        ("oulp", "0000024", "55", ["00", "01"], {"00"}),
        ("casia-a", "fyc", "00", ["1", "2", "3", "4"], {"1", "2"}),
        ("casia-b", "075", "018", CASIA_B_SEQUENCES, {"nm-01", "nm-02", "nm-03", "nm-04"}),
        ("opengait", "075", "018", CASIA_B_SEQUENCES, {"nm-01", "nm-02", "nm-03", "nm-04"}),
        ("opengait", "0000", "seq0", ["camid0", "camid1"], {"camid0"}),
        ("simulated", "7", "30", ["0", "1", "2"], {"0"}),
        ("folders", "ann", "", ["walk10", "walk9", "walk11"], {"walk9"}),
    ],
)
def test_gallery_and_probes(layout, subject, view, sequences, gallery):
    assert roles_of(table_of(layout, [subject], [view], sequences)) == [gallery, set(sequences) - gallery]


def test_a_published_protocol_reads_labels_that_lost_their_zeros():
    assert roles_of(table_of("manifest", ["2"], ["90"], ["0", "1"]), "oumvlp") == [{"1"}, {"0"}]


def test_the_general_rule_enrols_a_walk_in_every_view_and_skips_walks_of_nobody():
    walks = [Walk("d", "ann", "90"), Walk("c", "ann", "90"), Walk("b", "ann", "0"), Walk("a", "", "0")]
    assert roles_of(Table("manifest", Path(), tuple(walks)), label="path") == [{"b", "c"}, {"d"}]


def test_the_files_own_split_wins_unless_the_name_says_who_is_tested():
    table = table_of("casia-b", ["001", "030"], split=Split({"030"}, {"001", "002"}))
    assert split_of(table) == Split({"030"}, {"001"})
    assert split_of(table, "casia-b-st") == Split({"001"}, {"030"})
    assert split_of(table, "all") == Split({"001", "030"}, set())
    assert "not the standard split" in protocol_for(table).caveat


@pytest.mark.parametrize("name", [None, "all", "general", "casia-b", "casia-b-st"])
def test_no_protocol_trains_on_someone_whom_the_user_holds_back(name):
    table = manifest("split", ("001", "train"), ("002", "test"), ("030", "test"))
    split = split_of(table, name)
    assert split.train == {"001"}
    assert "030" in split.test


def test_all_trains_on_everyone_who_is_not_held_back():
    marks = manifest("split", ("ann", "train"), ("bo", "test"), ("cy", ""))
    assert split_of(marks, "all") == Split({"ann"}, {"bo"})
    tree = table_of("opengait", ["ann", "bo"], split=Split({"ann"}, {"bo"}))
    assert split_of(tree, "all") == Split({"ann"}, {"bo"})


def passes(subject, video, count):
    return [
        Walk(video, subject, "", video, (n, n), track=Track(n + 1, count, n, n + 1)) for n in range(count)
    ]


def test_a_first_recording_is_enrolled_whole_unless_nobody_has_another():
    ann, bo = passes("ann", "a1.mp4", 2), passes("bo", "b1.mp4", 2)
    protocol = protocol_for(table_of("folders", []))
    (task,) = protocol.tasks([*ann, *passes("ann", "a2.mp4", 2), *bo])
    assert (task.gallery.tolist(), task.probes.tolist()) == ([0, 1, 4, 5], [2, 3])
    (task,) = protocol.tasks([*ann, *bo])
    assert (task.gallery.tolist(), task.probes.tolist()) == ([0, 2], [1, 3])


def test_a_condition_column_gives_probe_sets_after_the_set_of_all():
    table = manifest(
        "Condition", ("ann", "plain"), ("ann", "coat"), ("ann", ""), ("ann", "bag "), ("ann", "coat")
    )
    tasks = protocol_for(table).tasks(table.walks)
    assert [(task.probe_set, task.probes.tolist(), task.gallery.tolist()) for task in tasks] == [
        ("", [1, 2, 3, 4], [0]),
        ("coat", [1, 4], [0]),
        ("bag", [3], [0]),
    ]


@pytest.mark.parametrize(
    ("layout", "sequences"), [("gait3d", "ab"), ("grew", ["00/a", "00/b"]), ("simulated", "ab")]
)
def test_training_people_who_have_no_probes_validate_on_their_first_walk(layout, sequences):
    table = table_of(layout, ["1", "2"], ["0", "9"], sequences, Split({"1", "2"}, {"3"}))
    (task,) = protocol_for(table).for_validation(table).tasks(table.walks)
    assert (task.gallery.tolist(), len(task.probes)) == ([0, 4], 6)


def test_validation_keeps_a_protocol_that_has_probes_and_refuses_single_walks():
    table = table_of("oumvlp", ["00001"], ["000"], ["00", "01"])
    assert protocol_for(table).for_validation(table) == protocol_for(table)
    with pytest.raises(GaitError, match="no probe"):
        protocol_for(table).for_validation(table_of("oumvlp", ["00001"], ["000"], ["01"]))


@pytest.mark.parametrize(
    "labels", [("0001", "seq0", "camid0_videoid2"), ("100", "07_0", "U0_D0"), ("00001", "Ab3dEf7h", "01")]
)
def test_a_store_that_took_a_data_set_for_a_plain_tree_is_not_scored_as_one(labels):
    with pytest.raises(GaitError, match="prepare them again"):
        protocol_for(table_of("opengait", *([label] for label in labels)))


def test_all_keeps_the_data_sets_roles():
    assert roles_of(table_of("oumvlp", ["00001"], ["000"], ["00", "01"]), "all") == [{"01"}, {"00"}]


def test_data_without_a_split_is_halved_whatever_its_order():
    for people in (["1", "2", "3", "10", "11"], ["11", "3", "10", "2", "1"]):
        assert split_of(table_of("folders", people)) == Split({"1", "3", "11"}, {"2", "10"})


def test_a_manifests_columns_are_read_as_people_type_them():
    table = manifest("Split", ("ann", "Test "), ("ann", ""), ("bo", "TRAIN"), ("cy", ""))
    assert split_of(table) == Split({"bo"}, {"ann"})
    table = manifest("role", ("ann", " Probe"), ("ann", "gallery"), ("ann", ""))
    assert roles_of(table, label="path") == [{"walk1"}, {"walk0"}]


def test_a_manifests_mistakes_are_named():
    with pytest.raises(GaitError, match="such as ann, under both train and test"):
        split_of(manifest("split", ("ann", "train"), ("ann", "test")))
    with pytest.raises(GaitError, match=r"role of walk0 is 'query'\. Write gallery or probe"):
        roles_of(manifest("role", ("ann", "query")))


OULP = table_of("oulp", ["0000024", "0000025", "0000031", "0000040"])


def test_our_own_oulp_split_is_labelled_unofficial():
    assert "Unofficial" in protocol_for(OULP).caveat


@pytest.mark.parametrize(
    "content", [b"0000024\n0000031\n", b"\xef\xbb\xbf24\r\n31\r\n\r\n", b'ID,\n"0000024",\n 31 ,']
)
def test_an_oulp_fold_is_read_as_people_save_it(tmp_path, content):
    test, train = tmp_path / "CV 01.txt", tmp_path / "CV02.txt"
    test.write_bytes(content)
    train.write_text("25\n")
    assert split_of(OULP, f"oulp:{test}") == Split({"0000025", "0000040"}, {"0000024", "0000031"})
    assert split_of(OULP, f"oulp:{train}, {test}") == Split({"0000025"}, {"0000024", "0000031"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "no IDs"), (b"24,0,3,40\n", "one subject number a line"), ("24".encode("utf-16"), "not UTF-8")],
)
def test_a_bad_fold_list_names_its_cause(tmp_path, content, cause):
    (tmp_path / "CV01.txt").write_bytes(content)
    with pytest.raises(GaitError, match=cause):
        protocol_for(OULP, f"oulp:{tmp_path / 'CV01.txt'}")


def test_a_list_may_hold_names(tmp_path):
    table, file = table_of("folders", ["ann", "bo", "cy lee"]), tmp_path / "test.txt"
    file.write_text("cy lee\nann\n")
    assert split_of(table, f"general:{file}") == Split({"bo"}, {"ann", "cy lee"})
    file.write_text("bob\nann\n")
    with pytest.raises(GaitError, match="line 1: the data has no 'bob'"):
        split_of(table, f"general:{file}")


def test_a_fold_may_not_train_on_its_test_people(tmp_path):
    (ids := tmp_path / "CV01.txt").write_text("24\n")
    with pytest.raises(GaitError, match="both train and test"):
        protocol_for(OULP, f"oulp:{ids},{ids}")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("oumvpl", "There are .*oumvlp"), ("all:x", "unknown"), ("oulp:gone.txt", "no ID list")],
)
def test_a_wrong_name_is_refused(name, cause):
    with pytest.raises(GaitError, match=cause):
        protocol_for(OULP, name)
