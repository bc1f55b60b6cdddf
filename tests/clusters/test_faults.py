"""Real faults. Each ends in the right result or a clear error, and the earlier embeddings always open whole."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from contextlib import contextmanager

import networkx as nx
import psutil
import pytest

import embedding_lib as walkvec
from embedding_lib.backends.spark.jars import graphframes_package
from embedding_lib.store.locations import Location
from tests.clusters.servers import submit
from tests.conftest import unavailable
from tests.support import ROOT, command, running, wait_for, write_edges

pytestmark = pytest.mark.slow

WALKVEC = [sys.executable, "-m", "embedding_lib"]
# node2vec that mostly rejects, so that there is time to strike while the walks are written.
SETTINGS = {"walk.per_node": 200, "walk.length": 50, "walk.q": 20, "train.dim": 16, "train.threads": 1}
ASSIGNMENTS = [*(f"--set={key}={value}" for key, value in SETTINGS.items()), "--set=train.checkpoint_seconds=0"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """An edge list, last night's OUTPUT from another one, and the vectors of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("reference")
    edges = write_edges(folder / "edges.tsv", nx.powerlaw_cluster_graph(3000, 10, 0.3, seed=1).edges)
    walkvec.run(edges, folder / "out", SETTINGS)
    walkvec.run(write_edges(folder / "old.tsv", nx.karate_club_graph().edges), folder / "old")
    return edges, folder / "old", walkvec.open_embeddings(folder / "out").vectors


@pytest.fixture
def out(reference, tmp_path):
    return shutil.copytree(reference[1], tmp_path / "out")


def assert_old(output):
    assert walkvec.open_embeddings(output).vectors.shape == (34, 128)


def assert_finished(output, reference):
    assert (walkvec.open_embeddings(output).vectors == reference[2]).all()
    folders = {file.name.partition("/")[0] for file in (Location.at(output) / "stages").files()}
    assert len(folders) == 4
    assert not [file.name for file in Location.at(output).files() if "/." in f"/{file.name}"]


def new_files(out, reference, pattern):
    return [path for path in out.glob(pattern) if not (reference[1] / path.relative_to(out)).exists()]


@contextmanager
def started(words, tmp_path):
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
    with running(words, tmp_path / "log", os.environ | {"PATH": path}) as process:
        yield process


@pytest.mark.parametrize(
    ("stage", "sign", "reused"),
    [
        ("ingest", "stages/ingest-*/edges", 0),
        ("graph", "stages/graph-*/nodes/*.parquet", 1),
        ("walk", "stages/walk-*/*.parquet", 2),
        ("train", "stages/train-*/model.npz", 3),
    ],
)
def test_the_embedded_backend_finishes_after_sparks_driver_is_killed(
    java, reference, out, tmp_path, stage, sign, reused
):
    arguments = ["run", reference[0], out, *ASSIGNMENTS]
    with started([*WALKVEC, *arguments, "--set=backend=spark"], tmp_path):
        wait_for(lambda: new_files(out, reference, sign), f"the {stage} stage")
    assert_old(out)
    status = walkvec.status(out)
    assert not status["running"]
    if stage != "ingest":  # until a run has finished one stage, the run before it is the last on record
        assert status["stages"][stage]["state"] == "unfinished"
    shards = {path: path.stat().st_mtime_ns for path in new_files(out, reference, "stages/walk-*/*.parquet")}

    result = command(*arguments)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("reused") >= reused
    assert all(path.stat().st_mtime_ns == written for path, written in shards.items())
    assert ("train: resumed" in result.stderr) == (stage == "train")
    assert_finished(out, reference)


def test_an_executor_killed_during_the_walks_costs_nothing(cluster, reference, out, tmp_path):
    with started([*submit(cluster[0]), ROOT / "jobs/pipeline.py", reference[0], out, *ASSIGNMENTS], tmp_path) as driver:
        wait_for(lambda: new_files(out, reference, "stages/walk-*/*.parquet"), "the first shard")
        for process in psutil.Process(cluster[0].workers[0]).children(recursive=True):
            process.kill()
        assert driver.wait(300) == 0, (tmp_path / "log").read_text()
    assert "Lost executor" in (tmp_path / "log").read_text()
    assert_finished(out, reference)


def test_the_spark_engine_gives_the_same_bits_after_losing_an_executor_and_the_driver(cluster, reference, tmp_path):
    spread = ["--set=walk.strategy=sharded", "--set=train.engine=spark", "--set=train.dim=16", "--set=walk.length=5"]
    assert command("run", reference[0], tmp_path / "local", *spread).returncode == 0
    arguments = [ROOT / "jobs/pipeline.py", reference[0], out := tmp_path / "lossy", *spread]
    with started([*submit(cluster[0]), *arguments], tmp_path):
        wait_for(lambda: list(out.glob("stages/train-*/_scratch/*/done/warm-3.json")), "the warm start")
        for process in psutil.Process(cluster[0].workers[0]).children(recursive=True):
            process.kill()
        wait_for(lambda: list(out.glob("stages/train-*/_scratch/*/done/train-5.json")), "training")
    assert "Lost executor" in (tmp_path / "log").read_text() and not (out / "embeddings.parquet").exists()
    assert command(*arguments, program=submit(cluster[0])).returncode == 0
    assert (
        walkvec.open_embeddings(out).vectors.tobytes() == walkvec.open_embeddings(tmp_path / "local").vectors.tobytes()
    )


def test_a_store_that_stops_mid_write_gives_a_clear_error_and_then_the_result(store, prefix, reference, tmp_path):
    store.fs.put(f"{reference[1]}/", prefix, recursive=True)
    arguments, old_shards = ["run", reference[0], prefix, *ASSIGNMENTS], set(store.fs.glob(f"{prefix}/stages/walk-*/*"))
    with started([*WALKVEC, *arguments], tmp_path) as driver:
        wait_for(lambda: set(store.fs.glob(f"{prefix}/stages/walk-*/*")) - old_shards, "the first shard")
        store.close()
        code = driver.wait(400)
    store.start()
    log = (tmp_path / "log").read_text()
    assert code == 1 and "Traceback" not in log
    assert log.splitlines()[-1].startswith("error: ") and "connect" in log.splitlines()[-1]
    assert_old(prefix)
    assert command(*arguments).returncode == 0
    assert_finished(prefix, reference)


def in_own_mounts(script, *arguments):
    """A shell script in a mount namespace of its own."""
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-euc"]
    if not shutil.which("unshare") or subprocess.run([*shell, "true"]).returncode:
        unavailable("needs mount namespaces")
    return command(script, "script", *arguments, program=shell)


@pytest.mark.parametrize("name", ["embedded", "spark"])
@pytest.mark.parametrize("room", ["150k", "20m"], ids=["in a table", "before the walks"])
def test_a_full_disk_gives_a_clear_error_and_then_the_result(java, reference, tmp_path, room, name):
    script = """
        disk=$1 old=$2 room=$3; shift 3
        mount -t tmpfs -o size=400m tmpfs "$disk"
        cp -r "$old" "$disk/out"
        fallocate -l "$(($(df --output=avail -B1 "$disk" | tail -1) - $(numfmt --from=iec "$room")))" "$disk/filler"
        "$@" 2> "$disk.log" && exit 9
        cp -r "$disk/out" "$disk.failed"
        rm "$disk/filler"
        "$@"
        cp -r "$disk/out" "$disk.finished"
    """
    (disk := tmp_path / "disk").mkdir()
    run = [*WALKVEC, "run", reference[0], disk / "out", *ASSIGNMENTS, f"--set=backend={name}"]
    result = in_own_mounts(script, disk, reference[1], room.upper(), *run)
    assert result.returncode == 0, result.stderr
    log = (tmp_path / "disk.log").read_text()
    reason = "No space left on device" if room == "150k" else "The walks would take"
    assert "Traceback" not in log and reason in log.splitlines()[-1]
    assert_old(tmp_path / "disk.failed")
    assert_finished(tmp_path / "disk.finished", reference)


def test_a_read_only_home_and_installation_are_no_obstacle(graphframes, reference, out):
    script = 'for folder in "$1" "$2"; do mount --bind -o ro "$folder" "$folder"; done; shift 2; ! test -w ~; "$@"'
    needs_a_jar = ["--set=backend=spark", "--set=graph.min_core=1"]
    run = [*WALKVEC, "run", reference[0], out, *ASSIGNMENTS, *needs_a_jar]
    result = in_own_mounts(script, pwd.getpwuid(0).pw_dir, ROOT, *run)
    assert result.returncode == 0, f"{graphframes_package()}: {result.stderr}"
    assert_finished(out, reference)


def test_each_job_file_runs_on_the_cluster(cluster, graphframes, reference, tmp_path):
    def job(name, *arguments, options=()):
        result = command(f"jobs/{name}.py", *arguments, program=submit(cluster[0], *options))
        assert result.returncode == 0, result.stdout[-3000:]
        return result.stdout

    job("ingest", reference[0], tmp_path / "out", *ASSIGNMENTS)
    for name in ("graph", "walk", "train"):
        job(name, tmp_path / "out")
    assert_finished(tmp_path / "out", reference)
    small = shutil.copytree(reference[1], tmp_path / "small")
    job("analyze", small, options=["--packages", graphframes_package()])
    assert (small / "analysis.parquet").exists()
    assert json.loads(job("evaluate", small, "--holdout=0.3", "--json").splitlines()[-1])["link_prediction"]["edges"]
    dense = [(graph, *edge) for graph in range(2300) for edge in nx.complete_graph(9).edges]
    assert "2,300 trained" in job(
        "graphs", write_edges(tmp_path / "g.tsv", dense), tmp_path / "graphs", "--method=anonymous-walks"
    )
    assert {path.stem for path in ROOT.glob("jobs/*.py")} == {
        *["pipeline", "ingest", "graph", "walk", "train", "analyze", "evaluate", "graphs"]
    }
