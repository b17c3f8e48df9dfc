"""Fetching goes through the real pip, to a folder of wheels that the test makes."""

import zipfile

import pytest

from gaitembed import GaitError
from gaitembed.video import weights
from gaitembed.video.weights import DETECTOR, LANDMARKER, VARIABLE, fetch_weights


@pytest.fixture(scope="module")
def networks():
    return {name: (fetch_weights() / name).read_bytes() for name in (DETECTOR, LANDMARKER)}


@pytest.fixture
def index(networks, tmp_path, monkeypatch):
    """Empty, as the cache is."""
    (tmp_path / "index").mkdir()
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return tmp_path / "index"


def publish(index, files):
    with zipfile.ZipFile(index / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        about = "mediapipe-0.10.21.dist-info"
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        for name, content in files.items():
            wheel.writestr(f"mediapipe/modules/pose/{name}", content)


@pytest.mark.parametrize("has_pip", [True, False])
def test_they_are_fetched_once_with_a_note(index, networks, capsys, monkeypatch, has_pip):
    if not has_pip:
        monkeypatch.setattr(weights, "find_spec", lambda name: None)
    publish(index, networks)
    folder = fetch_weights()
    assert {name: (folder / name).read_bytes() for name in networks} == networks
    assert str(folder) in capsys.readouterr().err
    assert fetch_weights() == folder
    assert not capsys.readouterr().err


def test_other_bytes_are_refused(index, networks):
    publish(index, {**networks, LANDMARKER: b"something else"})
    with pytest.raises(GaitError, match=f"without the expected {LANDMARKER}.*--segmenter background"):
        fetch_weights()


def test_without_an_index_the_error_names_both_ways_out(index):
    with pytest.raises(GaitError, match=f"could not be fetched.*{VARIABLE}.*--segmenter background"):
        fetch_weights()


def test_a_named_folder_is_only_read(index, networks, tmp_path, monkeypatch):
    publish(index, networks)
    monkeypatch.setenv(VARIABLE, str(tmp_path))
    (tmp_path / DETECTOR).write_bytes(networks[DETECTOR])
    with pytest.raises(
        GaitError, match=f"{LANDMARKER} is missing or damaged. Unset {VARIABLE}.*--segmenter background"
    ):
        fetch_weights()
    (tmp_path / LANDMARKER).write_bytes(networks[LANDMARKER])
    assert fetch_weights() == tmp_path
