"""Erasing, and what a kill, a full disk or a second process does to the file."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from gaitembed import GaitError, Gallery
from gaitembed.database.connection import Database, Unwritable, uri_of
from gaitembed.gallery import cache, is_gallery
from gaitembed.models.config import People

SECRET = "Zebedee Quill"


def files_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())


def test_remove_leaves_no_byte_of_the_person(tmp_path, model, crowd, index_kind):
    named = {"trained_on": (People("folders", (SECRET,)),), "recipe": {"data": f"/people/{SECRET}"}}
    model.config = replace(model.config, **named)
    gallery, walks = Gallery(tmp_path / "g", model), crowd.walks(SECRET, 10)
    for number, walk in enumerate(walks):
        gallery.add(walk, SECRET)
        gallery.add(crowd.walks(number, 3), f"{number} {'long name ' * 300}")  # so that pages split
    traces = [SECRET.encode(), *(walk[5].tobytes() for walk in walks)]
    traces += [query.vector[:8].tobytes() for query in gallery.embed(walks)]
    assert all(trace in files_in(tmp_path) for trace in traces)

    assert gallery.remove(SECRET) == 10
    assert not any(trace in files_in(tmp_path) for trace in traces)
    assert [path.name for path in tmp_path.iterdir()] == ["g"]
    assert gallery.counts() == (30, 10)


def test_an_unknown_name_removes_nobody(gallery, crowd):
    gallery.add(crowd.walks("a"), "alice")
    gallery.add(crowd.walks("b"), "bob")
    with pytest.raises(GaitError, match=r"'alise' is not in .*office.gallery\. Did you mean 'alice'"):
        gallery.remove("bob", "alise")
    assert gallery.subjects == ["alice", "bob"]


def test_an_emptied_gallery_can_be_filled_again(gallery, crowd):
    walk = crowd.walks("a")
    gallery.add(walk, "a")
    gallery.remove("a")
    assert gallery.info()["sequences"] == 0
    with pytest.raises(GaitError, match="empty"):
        gallery.search(walk)
    gallery.add(walk, "b")
    assert gallery.search(walk)[0].matches[0].subject == "b"


def test_an_interrupted_erasure_is_finished_by_the_next_write(gallery, crowd, monkeypatch):
    gallery.add(crowd.walks("a", 30), "a")
    size = gallery.path.stat().st_size

    def interrupt(database):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "rewrite", interrupt)
        gallery.remove("a")
    assert gallery.path.stat().st_size >= size
    gallery.add(crowd.walks("b"), "b")
    assert gallery.path.stat().st_size < size


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_file_is_private(gallery, crowd):
    gallery.path.touch(0o666)
    gallery.add(crowd.walks("a", 2), "a")
    gallery.add(crowd.walks("b"), "b")
    gallery.remove("b")
    assert gallery.path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_leaves_it_whole(gallery, crowd, monkeypatch):
    gallery.add(crowd.walks("a"), "a")
    walks, connect = crowd.walks("b", 60), sqlite3.connect

    def with_no_room(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")  # that is, no more than it has
        return connection

    with monkeypatch.context() as patch, pytest.raises(GaitError, match="disk space"):
        patch.setattr(sqlite3, "connect", with_no_room)
        Gallery(gallery.path).add(walks, "b")
    assert gallery.subjects == ["a"]
    assert gallery.add(walks, "b").new == 60


@pytest.mark.parametrize("earlier", [[], ["a"]])
def test_a_kill_in_mid_write_loses_only_that_write(tmp_path, model, crowd, monkeypatch, earlier):
    """A kill leaves the files as they are at that instant, which is what a copy of them holds."""
    gallery = Gallery(tmp_path / "live/g", model)
    for name in earlier:
        gallery.add(crowd.walks(name), name)
    with monkeypatch.context() as patch:
        patch.setattr(
            cache, "refresh", lambda contents: shutil.copytree(tmp_path / "live", tmp_path / "killed")
        )
        gallery.add(crowd.walks("b", 1000), "b")  # more than SQLite holds in memory
    assert (tmp_path / "killed/g").stat().st_size > 10**6

    survivor = Gallery(tmp_path / "killed/g", model)
    survivor.add(crowd.walks("c"), "c")
    assert survivor.subjects == [*earlier, "c"]
    assert [path.name for path in (tmp_path / "killed").iterdir()] == ["g"]


def test_writers_and_readers_take_turns(tmp_path, model, crowd):
    walks = {name: crowd.walks(name, 4) for name in "abcd"}
    common = crowd.walks("common", 4)

    def work(name):
        with Gallery(tmp_path / "g", model) as gallery:
            new = gallery.add(common, "common").new + sum(gallery.add(walk, name).new for walk in walks[name])
            return new, gallery.search(walks[name][0])[0].matches[0].subject

    with ThreadPoolExecutor(4) as pool:
        new, found = zip(*pool.map(work, walks), strict=True)
    assert (sum(new), found) == (20, tuple(walks))


def test_a_second_process_waits_and_needs_no_torch_to_remove(gallery, crowd):
    gallery.add(crowd.walks("a"), "a")
    script = (
        "import sys; from gaitembed import Gallery; assert 'faiss' not in sys.modules; "
        "Gallery(sys.argv[1]).remove('a'); assert 'torch' not in sys.modules"
    )
    with Database(gallery.path).writing():
        second = subprocess.Popen(
            [sys.executable, "-c", script, gallery.path], stderr=subprocess.PIPE, text=True
        )
        assert "Waiting for another process" in second.stderr.readline()
    assert (second.communicate()[1], second.returncode) == ("", 0)
    assert gallery.subjects == []


def test_remove_tells_the_truth_when_the_disk_is_full(gallery, crowd, monkeypatch, capsys):
    def no_room(*arguments):
        raise Unwritable("the disk is full")

    for name in "abc":
        gallery.add(crowd.walks(name), name)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "rewrite", no_room)
        for name in "ab":
            with pytest.raises(GaitError, match=f"no search finds '{name}' any more, but traces"):
                gallery.remove(name)
        patch.setattr(cache, "refresh", no_room)
        with pytest.raises(GaitError, match="nobody was removed"):
            gallery.remove("c")
    assert (gallery.subjects, gallery.info()["pending_erasure"]) == (["c"], True)
    assert gallery.remove() == 0
    assert not gallery.info()["pending_erasure"]


@pytest.mark.parametrize("put", [os.replace, shutil.copyfile])
def test_an_open_gallery_follows_its_file_when_that_is_replaced(tmp_path, gallery, model, crowd, put):
    gallery.add(crowd.walks("a"), "a")
    assert gallery.search(crowd.walks("a"))[0].matches[0].subject == "a"
    with Gallery(tmp_path / "other", model) as other:
        other.add(crowd.walks("b"), "b")
    put(other.path, gallery.path)
    assert [match.subject for match in gallery.search(crowd.walks("a"))[0].matches] == ["b"]
    gallery.path.unlink()
    with pytest.raises(GaitError, match="no gallery at"):
        gallery.search(crowd.walks("a"))


@pytest.mark.parametrize("cell", ["vectors content", "model content", "people subject", "cache content"])
def test_a_flipped_bit_is_found_and_a_cache_is_computed_again(gallery, crowd, index_kind, cell):
    for name in "abcdefghi":
        gallery.add(crowd.walks(name, 2), name * 9)
    query, (table, column) = crowd.walks("a"), cell.split()
    before = gallery.search(query)
    with closing(sqlite3.connect(gallery.path, isolation_level=None)) as connection:
        for (row,) in connection.execute(f"SELECT rowid FROM {table}").fetchall():
            (value,) = connection.execute(f"SELECT {column} FROM {table} WHERE rowid = ?", (row,)).fetchone()
            flipped = bytearray(value.encode() if table == "people" else value)
            flipped[-2] ^= 1
            value = flipped.decode() if table == "people" else flipped
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (value, row))
    if table == "cache":
        assert Gallery(gallery.path).search(query) == before
    else:
        with pytest.raises(GaitError, match="checksum"):
            Gallery(gallery.path).search(query)


def test_looking_at_the_file_does_not_let_a_second_writer_in(gallery, crowd):
    gallery.add(crowd.walks("a"), "a")
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN EXCLUSIVE')"
    with Database(gallery.path).writing():
        assert is_gallery(gallery.path)
        second = subprocess.run([sys.executable, "-c", script, gallery.path], capture_output=True, text=True)
    assert "locked" in second.stderr


def test_no_statement_needs_a_recent_sqlite(gallery, crowd, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    gallery.add(crowd.walks("a"), "a")
    gallery.remove("a")
    assert "INSERT" in "".join(statements)
    assert "RETURNING" not in "".join(statements)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.gallery"), "file:////server/share/a%20b.gallery"),
        (PureWindowsPath(r"C:\g"), "file:///C:/g"),
        (PurePosixPath("/g?#%"), "file:///g%3F%23%25"),
    ],
)
def test_a_path_is_never_taken_for_a_host_or_an_option(path, uri):
    assert uri_of(path) == uri


def test_threads_share_one_gallery_while_it_grows(calibrated, crowd):
    walks = {name: crowd.walks(name, 4) for name in "abcdef"}

    def work(name):
        calibrated.add(walks[name][0], name)
        return {calibrated.search(walk)[0].identity for walk in walks[name][1:]}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, walks)) == [{name} for name in walks]
