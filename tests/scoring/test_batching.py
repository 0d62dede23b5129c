import numpy as np
import pytest

from monai_nodule.scoring.batching import batchable, map_batched


def test_items_that_need_different_numbers_of_calls_share_batches():
    sizes = []
    double = batchable(lambda x: (sizes.append(len(x)), [2 * x])[1])

    def work(times):
        x = np.ones((1, 1))
        for _ in range(times):
            (x,) = double(x)
        return x.item()

    assert map_batched(work, [3, 0, 1, 2, 3]) == [8, 1, 2, 4, 8]
    assert sizes == [4, 3, 2]


def test_a_failure_reaches_the_caller_and_leaves_no_thread_waiting():
    def fail(x):
        raise MemoryError

    network = batchable(fail)
    with pytest.raises(MemoryError):
        map_batched(lambda _: network(np.ones((1, 1))), range(4))
