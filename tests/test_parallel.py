import itertools
import threading
import warnings

import pytest

from dc_tf import parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 2)


def test_results_come_in_order_though_the_first_ends_last():
    second_ended = threading.Event()

    def work(index):
        assert index or second_ended.wait(60)
        second_ended.set()
        return index

    assert list(parallel.side_by_side(work, range(100))) == list(range(100))


def test_the_first_fault_is_raised_and_ends_the_work():
    begun, filters = [], list(warnings.filters)

    def work(index):
        begun.append(index)
        with warnings.catch_warnings(action="ignore"):
            if index >= 3:
                raise ValueError(index)

    with pytest.raises(ValueError, match=r"^3$"):
        list(parallel.side_by_side(work, itertools.count()))
    assert len(begun) < 50 and warnings.filters == filters
