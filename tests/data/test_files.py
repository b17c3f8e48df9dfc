import os

import numpy as np
import pytest
from click.testing import CliRunner
from data.blocks import save_walk

from gaitembed import GaitError
from gaitembed.cli import main
from gaitembed.files import check_output


def test_a_new_or_empty_file_or_one_of_the_same_kind_may_be_written(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "ours").write_text("model,rank1\n")
    (tmp_path / "manifest").write_text("path,subject\n")
    for name in ("new", "empty", "ours"):
        check_output(tmp_path / name, b"model,", [tmp_path / "manifest", None])
    for name in ("manifest", "."):
        with pytest.raises(GaitError, match="of another kind"):
            check_output(tmp_path / name, b"model,")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_under_another_name(tmp_path, link):
    (tmp_path / "input").write_text("model,rank1\n")
    link(tmp_path / "input", tmp_path / "output")
    with pytest.raises(GaitError, match="also used by this command"):
        check_output(tmp_path / "output", b"model,", [tmp_path / "input"])


def test_embed_replaces_its_own_file_and_no_other(tmp_path):
    def embed(source, out):
        arguments = ["embed", tmp_path / source, "--out", tmp_path / out, "--model", "gei"]
        return CliRunner().invoke(main, list(map(str, arguments))).exit_code

    save_walk(tmp_path / "walk")
    (tmp_path / "masks.npz").write_bytes(b"PK\x03\x04 someone's masks")
    assert [embed("walk", "v.npz"), embed("walk", "v.npz")] == [0, 0]
    assert [embed("v.npz", "v.npz"), embed("walk", "masks.npz")] == [1, 1]
    assert (tmp_path / "masks.npz").read_bytes().endswith(b"masks")
    np.savez(tmp_path / "theirs.npz", embeddings=np.eye(2), labels=[1, 2])
    labels = dict.fromkeys(["path", "subject", "view", "sequence"], ("a", "b"))
    np.savez(tmp_path / "0.2.0.npz", embeddings=np.eye(2), **labels)
    assert [embed("walk", "theirs.npz"), embed("walk", "0.2.0.npz")] == [1, 0]


def test_no_output_becomes_a_folders_manifest(tmp_path):
    with pytest.raises(GaitError, match="the list of its folder's walks"):
        check_output(tmp_path / "manifest.csv", b"model,")
