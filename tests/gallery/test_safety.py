"""Erasing, and what a kill, a full disk or a second process does to the file."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from gaitembed import GaitError, Gallery
from gaitembed.database.connection import Database
from gaitembed.gallery import cache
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
    with pytest.raises(GaitError, match=r"'alise' is not in this gallery\. Did you mean 'alice'"):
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
        patch.setattr(cache, "refresh", lambda store: shutil.copytree(tmp_path / "live", tmp_path / "killed"))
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
