import os
import signal
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import embedding_lib as walkvec
from tests.support import running, wait_for


@pytest.mark.parametrize(
    ("name", "edges"), [("embedded", 2_000_000), pytest.param("spark", 50_000, marks=pytest.mark.spark)]
)
def test_ctrl_c_in_the_graph_stage_exits_with_130_and_no_traceback(tmp_path, request, name, edges):
    if name == "spark":
        request.getfixturevalue("java")
    src, dst = np.random.default_rng(0).integers(edges // 4, size=(2, edges))
    pq.write_table(pa.table({"src": src, "dst": dst}), tmp_path / "edges.parquet")
    walkvec.run(tmp_path / "edges.parquet", out := tmp_path / "out", until="ingest")

    words = [sys.executable, "-m", "embedding_lib", "train", out, f"--set=backend={name}"]
    with running(words, tmp_path / "log", os.environ) as process:
        wait_for(lambda: list(out.glob("stages/graph-*/nodes")) or process.poll(), "the graph's first table")
        os.killpg(process.pid, signal.SIGINT)
        code = process.wait(120)
    log = (tmp_path / "log").read_text()
    assert code == 130 and "Traceback" not in log and "\tat " not in log, log
    status = walkvec.status(out)
    assert not status["running"]
    assert [stage["state"] == "finished" for stage in status["stages"].values()] == [True, False, False, False]
