import sys

from tests.support import command

TRAIN = """
import numpy as np
from embedding_lib.kernels.skipgram import new_batch, train_batch
matrix = np.zeros((1, 16), np.float32)
train_batch(new_batch(1, 1), 0, matrix, matrix, (0,), 0.1, 5)
print(sum(train_batch.stats.cache_misses.values()))
"""


def test_a_second_process_compiles_nothing(tmp_path):
    misses = [command("-c", TRAIN, program=[sys.executable], NUMBA_CACHE_DIR=str(tmp_path)).stdout for _ in range(2)]
    assert misses == ["1\n", "0\n"]


def test_kernels_run_where_there_is_no_place_for_a_cache():
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": "/dev/null/cache"}
    assert command("-c", TRAIN, program=[sys.executable], **nowhere).stdout == "1\n"
