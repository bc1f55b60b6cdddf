"""The main job, installed as users install it, far from the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("source", "resolution"), [("wheel", "highest"), ("git", "lowest-direct")])
def test_the_main_job_runs(java, tmp_path, source, resolution):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYSPARK_PYTHON")}

    def call(*words):
        result = subprocess.run(list(map(str, words)), cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
        return result.stdout

    uv, walkvec = (sys.executable, "-m", "uv"), tmp_path / "env/bin/walkvec"
    call(*uv, "venv", "--python", sys.executable, "env")
    call(
        *uv, "pip", "install", "--python", "env", "--resolution", resolution, "--requirements", ROOT / "pyproject.toml"
    )
    if source == "wheel":
        call(*uv, "build", "--wheel", "--out-dir", ".", ROOT)
    call(*uv, "pip", "install", "--python", "env", *(list(tmp_path.glob("*.whl")) or [f"git+file://{ROOT}"]))

    call(walkvec, "sample", "corpus", "--papers", 50)
    call(walkvec, "run", "corpus", "out", "--config", "cord19")
    record = json.loads((tmp_path / "out/run.json").read_text())
    print(record["versions"])
    assert record["settings"]["graph"]["max_references"] == 25
    assert len(json.loads(call(walkvec, "similar", "out", "p0000000", "--json"))) == 10
    for words in (["report"], ["neighbors"], ["export", "vectors.kv"], ["train", "--set", "train.model=line"]):
        call(walkvec, words[0], "out", *words[1:])
    call(walkvec, "text", "out", "words")
    call(walkvec, "analyze", "out")
    call(walkvec, "graph", "out", "--set=backend=spark", "--set=graph.min_core=1")  # with GraphFrames
    call(
        walkvec, "train", "out", "--set=train.model=skipgram", "--set=walk.strategy=sharded", "--set=train.engine=spark"
    )
