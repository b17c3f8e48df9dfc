import pytest
from data.blocks import labels

from gaitembed import GaitError
from gaitembed.data.sources import open_source


@pytest.fixture
def read(tmp_path):
    for name in ("é/a", "b"):
        (tmp_path / name).mkdir(parents=True)

    def read(text, encoding="utf-8"):
        (tmp_path / "walks.csv").write_bytes(text.encode(encoding))
        return open_source(tmp_path / "walks.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,subject,view,site\né/a,007,090,x\nb,07,,y\n",
        "\ufeffPath;Subject;View;site\r\né\\a;007;090;x\r\n;;;\r\nb/;07;;y\r\n",
        "path,subject,view,site\ne\u0301/a,007,090,x\nb,07,,y\n",
        "Walks of May\n\nsite\tview\tsubject\tpath\t\nx\t090\t007\té/a\t\ny\t\t07\t./b\t",
        'sep=,\n"path", "subject" , view ,site\né/a,="007", 090 ,x\nb,07,,y\nb,07,,y\n',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(read, tmp_path, text):
    table = read(text)
    assert labels(table) == [("007", "090", ""), ("07", "", "")]
    assert [walk.path for walk in table.walks] == [str(tmp_path / "é/a"), str(tmp_path / "b")]
    assert [walk.extra for walk in table.walks] == [{"site": "x"}, {"site": "y"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,person\nb,1\n", "columns path and subject"),
        ("path,subject\n", "lists no walks"),
        ("path,subject\nb,1\nc,2\n", "line 3: there is no walk at 'c'"),
        ("path,subject\nb,1\nb,2\n", "lines 2 and 3"),
        ("path,subject\nb,Lee, Ann\n", "line 2: more cells than columns"),
        ("path,subject\nb,1\né/a,\n", "line 3: the subject is empty"),
        ("path,subject,Subject\nb,1,2\n", "two columns named subject"),
        ('path,subject\nb,"1\né/a,2\n', "quotes"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_cause(read, text, message):
    with pytest.raises(GaitError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(read, encoding):
    with pytest.raises(GaitError, match="CSV UTF-8"):
        read("path,subject\né/a,1\n", encoding)
