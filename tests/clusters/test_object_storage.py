"""Against a real S3 server, on the embedded backend and on Spark in local mode."""

import json

import networkx as nx
import pytest

import embedding_lib as walkvec
from embedding_lib.backends.spark.jars import hadoop_package
from embedding_lib.messages.errors import OutputError
from embedding_lib.store import locks
from embedding_lib.store.locations import Location
from embedding_lib.store.workspace import Workspace
from tests.clusters.servers import KEY, READER, SECRET, free_port
from tests.support import COMMUNITIES, command, shard_bytes, write_edges

pytestmark = pytest.mark.cluster


@pytest.fixture
def edges(tmp_path):
    return write_edges(tmp_path / "edges.tsv", nx.karate_club_graph().edges)


@pytest.mark.parametrize("name", ["embedded", "spark"])
def test_a_corpus_goes_from_the_store_to_the_store_with_only_a_profile(store, prefix, tmp_path, monkeypatch, name):
    walkvec.write_sample(f"{prefix}/corpus", 30)
    (tmp_path / "config").write_text(
        f"[profile night]\nregion = eu-west-1\nendpoint_url = {store.environment['AWS_ENDPOINT_URL']}\n"
        f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    arguments = ("run", f"{prefix}/corpus", f"{prefix}/out".replace("s3:", "s3a:"), "--config", "conf/cord19.toml")
    with monkeypatch.context() as patch:
        for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT_URL"):
            patch.delenv(variable)
        if name == "embedded":
            patch.setenv("JAVA_HOME", str(tmp_path))
        result = command(
            *arguments, f"--set=backend={name}", AWS_CONFIG_FILE=str(tmp_path / "config"), AWS_PROFILE="night"
        )
    assert result.returncode == 0, result.stderr
    assert walkvec.status(f"{prefix}/out")["backend"] == name
    assert len(walkvec.similar(f"{prefix}/out", "p0000001")) == 10
    assert command(*arguments).stdout.count("reused") == 4

    stored = [name.partition("/out/")[2] for name in store.fs.find(f"{prefix}/out") if not name.endswith("/")]
    assert {name.rpartition("/")[2] for name in stored if not name.endswith(".parquet")} == {
        "run.json",
        "_manifest.json",
        "model.npz",
    }
    assert json.loads(command("status", f"{prefix}/out", "--json").stdout)["published"]["from_last_run"]


@pytest.mark.parametrize(
    ("output", "environment", "code", "message"),
    [
        (
            "s3://bucket/out",
            {"AWS_ENDPOINT_URL": "closed", "AWS_MAX_ATTEMPTS": "1"},
            1,
            "s3://bucket/out/run.json: Could not connect",
        ),
        ("s3://bucket/out", {"AWS_SECRET_ACCESS_KEY": "wrong"}, 2, "s3://bucket/out/run.json: Forbidden"),
        ("s3://bucket/out", {"AWS_ACCESS_KEY_ID": READER}, 2, "Cannot write to s3://bucket/out"),
        ("s3://bucket/out*", {}, 2, "cannot hold *"),
        (f"s3://{KEY}:{SECRET}@bucket/out", {}, 2, "Give credentials in the environment"),
    ],
)
def test_a_store_that_cannot_be_used_fails_before_any_work(store, edges, output, environment, code, message):
    closed = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"} if "AWS_ENDPOINT_URL" in environment else {}
    result = command("run", edges, output, **environment | closed)
    assert result.returncode == code
    assert len(result.stderr.splitlines()) == 1 and message in result.stderr and SECRET not in result.stderr


def test_spark_submit_without_the_connector_says_what_to_pass(java, prefix, edges):
    result = command("jobs/pipeline.py", edges, prefix, program=["spark-submit"])
    assert result.returncode == 2
    assert f"--packages {hadoop_package('hadoop-aws')}" in result.stdout + result.stderr
    assert Location.at(prefix).files() == []


def test_a_live_writer_keeps_others_out_and_a_dead_one_does_not(prefix, monkeypatch):
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.2)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2)
    Location.at(f"{prefix}/.lock-{'0' * 32}").write_bytes(b"1")
    first, settings = Workspace(prefix), walkvec.Settings()
    with first.writing(settings):
        assert walkvec.status(prefix)["running"]
        with pytest.raises(OutputError, match="Another walkvec"), Workspace(prefix).writing(settings):
            pass
        first.lock.check()
    assert Location.at(prefix).names() == ["run.json"]


def test_sharded_walks_and_the_spark_engine_exchange_their_rounds_through_the_store(prefix, tmp_path):
    edges = write_edges(tmp_path / "edges.tsv", COMMUNITIES.edges)
    train = {"dim": 8, "warm_start": 2, "engine": "spark", "blocks": 2}
    settings = {"backend": "embedded", "walk.length": 4, "walk.q": 2, "train": train}
    here = walkvec.run(edges, tmp_path / "out", settings)
    there = walkvec.run(edges, prefix, settings | {"walk.strategy": "sharded", "walk.parts": 2})
    assert shard_bytes(there["walk"]) == shard_bytes(here["walk"])
    assert (
        walkvec.open_embeddings(prefix).vectors.tobytes() == walkvec.open_embeddings(tmp_path / "out").vectors.tobytes()
    )


def test_the_embedded_backend_analyses_scores_and_updates_in_the_store(prefix, edges):
    settings = {"train.dim": 8, "train.previous": prefix}
    walkvec.run(edges, prefix, settings)
    assert walkvec.analyze(prefix).counts["components"] == 1
    assert walkvec.evaluate(prefix, holdout=0.3)["link_prediction"]["edges"] > 10
    edges.write_text(edges.read_text() + "new\t0\nnew\t1\n")
    assert walkvec.run(edges, prefix, settings)["train"].counts["new_nodes"] == 1
    status = walkvec.status(prefix)
    assert (status["backend"], status["results"]["analysis.parquet"]) == ("embedded", "stale")
