import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitembed.video.ranks import quantile


@given(st.lists(st.integers(0, 255), min_size=1), st.floats(0, 1), st.sampled_from(["uint8", "float32"]))
def test_quantiles_are_numpys(values, share, dtype):
    assert quantile(np.array([values], dtype), share) == pytest.approx(np.quantile(values, share))
