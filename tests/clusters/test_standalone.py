"""A real master and two workers, whose executors have only the packed environment."""

import tarfile
from contextlib import suppress
from threading import Event, Thread

import networkx as nx
import psutil
import pyarrow.parquet as pq
import pytest

import embedding_lib as walkvec
from embedding_lib.backends.spark.jars import hadoop_package
from tests.clusters.servers import PACKED, SECRET, submit
from tests.support import ROOT, command, write_edges

pytestmark = pytest.mark.cluster

SETTINGS = {"walk.per_node": 100, "walk.length": 40, "walk.q": 0.5, "train.dim": 16, "train.threads": 1}
ASSIGNMENTS = [f"--set={key}={value}" for key, value in SETTINGS.items()]


@pytest.fixture
def edges(tmp_path):
    return write_edges(tmp_path / "edges.tsv", nx.powerlaw_cluster_graph(1500, 3, 0.3, seed=1).edges)


@pytest.fixture
def command_lines():
    """Those of this test's own processes, while it runs."""
    seen, done = set(), Event()

    def watch():
        while not done.wait(0.5):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    seen.add(" ".join(process.cmdline()))

    watcher = Thread(target=watch)
    watcher.start()
    yield seen
    done.set()
    watcher.join()


def test_s3_to_s3_gives_the_walks_and_vectors_of_the_embedded_backend(
    cluster, store, prefix, edges, tmp_path, command_lines
):
    store.fs.put_file(str(edges), f"{prefix}/edges.tsv")
    eager = ["spark.speculation=true", "spark.speculation.quantile=0.1", "spark.speculation.multiplier=0.1"]
    options = ["--packages", hadoop_package("hadoop-aws"), *(word for conf in eager for word in ("--conf", conf))]
    arguments = [f"{prefix}/edges.tsv", f"{prefix}/out", *ASSIGNMENTS, "--set", "spark.master=local[1]"]
    result = command("jobs/pipeline.py", *arguments, program=submit(cluster[0], *options))
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]

    local = walkvec.run(edges, tmp_path / "out", SETTINGS)
    walks = f"{prefix}/out/{walkvec.status(f'{prefix}/out')['stages']['walk']['path']}".removeprefix("s3://")
    assert sorted(name.rpartition("/")[2] for name in store.fs.ls(walks)) == local["walk"].location.names()
    assert pq.read_table(walks, filesystem=store.fs) == pq.read_table(local["walk"].location.path)
    assert (walkvec.open_embeddings(f"{prefix}/out").vectors == walkvec.open_embeddings(tmp_path / "out").vectors).all()

    lines = set(command_lines)
    assert sum("CoarseGrainedExecutorBackend" in line for line in lines) >= 2  # so spark-submit's master was kept
    assert any("./environment/bin/python -m pyspark.daemon" in line for line in lines)
    logs = [path.read_text() for path in (*cluster[1].glob("*.log"), *cluster[1].glob("*/app-*/*/stderr"))]
    stored = [store.fs.cat_file(name).decode("latin-1") for name in store.fs.find(f"{prefix}/out") if name[-1] != "/"]
    assert not any(SECRET in text for text in (result.stdout, result.stderr, *lines, *logs, *stored))


def test_the_packed_environment_holds_the_code_and_not_a_link_to_the_checkout(cluster):
    with tarfile.open(PACKED) as archive:
        names = archive.getnames()
    assert any(name.endswith("site-packages/embedding_lib/pipeline/job.py") for name in names)
    assert not any("__editable__" in name or name.endswith("site-packages/pyspark") for name in names)


def test_an_output_that_executors_cannot_see_is_caught_before_any_work(cluster, edges):
    output = f"/proc/self/cwd/build/unshared-{edges.parent.name}"  # each process has a different one
    result = command("jobs/pipeline.py", edges, output, program=submit(cluster[0]))
    assert result.returncode == 2
    assert f"cannot see {output}" in result.stdout + result.stderr
    assert not list(ROOT.glob("build/unshared-*"))
