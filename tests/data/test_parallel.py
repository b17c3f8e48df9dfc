import pytest

from gaitembed.parallel import parallel_map


@pytest.mark.parametrize("count", [0, 5, 700])
def test_results_keep_their_order(count):
    assert list(parallel_map(abs, range(0, -count, -1))) == list(range(count))


def test_stopping_early_is_silent(recwarn):
    results = parallel_map(abs, range(50))
    assert next(results) == 0
    results.close()
    assert not recwarn.list


def test_many_items_stay_in_this_process_if_they_share_its_memory():
    seen = []
    list(parallel_map(seen.append, range(100), shares_memory=True))
    assert sorted(seen) == list(range(100))
