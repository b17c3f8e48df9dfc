import io
import os
import pickle

import pytest
import torch

from gaitembed.models import old_torch


def saved(value):
    torch.save(value, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    return file.getvalue()


def test_views_types_and_parameters_come_back():
    grid = torch.arange(12.0).view(3, 4)
    weights = torch.nn.BatchNorm1d(2).state_dict(keep_vars=True)
    weights |= {"grid": grid, "view": grid.T[1:], "half": grid.bfloat16(), "empty": torch.ones(0)}
    value = {"model": weights, "step": 3}
    torch.testing.assert_close(old_torch.load(saved(value)), value, rtol=0, atol=0)


def test_no_code_runs(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(pickle.UnpicklingError, match="mkdir is not part of a tensor"):
        old_torch.load(saved({"weight": Code()}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(torch.ones(1000))[:-1], "cut short"),
        (saved(torch.ones(1000))[:-3000], "larger than the file"),
        (b"\x80\x02Nr\xff\xff\xff\x00.", "memo index"),
    ],
    ids=["cut", "oversized", "memo"],
)
def test_sizes_are_not_taken_on_trust(content, message):
    with pytest.raises(pickle.UnpicklingError, match=message):
        old_torch.load(content)
