import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import embedding_lib as walkvec
from tests.support import command

TRAIN_AND_MEASURE = """
import sys, embedding_lib
embedding_lib.run(None, sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("pruning", [{}, {"graph.max_references": 1}], ids=["whole", "pruned"])
def test_the_estimate_covers_the_measured_peak_without_being_far_above_it(tmp_path, pruning):
    random, edges = np.random.default_rng(0), 4_000_000
    table = {name: random.integers(50_000, size=edges) for name in ("src", "dst")} | {"weight": random.random(edges)}
    pq.write_table(pa.table(table), tmp_path / "edges.parquet")
    settings = {"walk.per_node": 1, "walk.length": 3, "train.dim": 16, "train.warm_start": 2} | pruning
    walkvec.run(tmp_path / "edges.parquet", tmp_path / "out", settings, until="walk")
    estimate = walkvec.plan(None, tmp_path / "out").training_bytes
    peak = 1024 * int(command("-c", TRAIN_AND_MEASURE, tmp_path / "out", program=[sys.executable]).stdout)
    assert estimate / 3 < peak < estimate
