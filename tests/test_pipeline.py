import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import DivergedError, LimitError, OutputError, SettingsError
from embedding_lib.store.workspace import Workspace
from tests.support import QUICK, record, rows, write_edges

EDGES = [("p", "x"), ("p", "y"), ("p", "leaf"), ("q", "x"), ("q", "y"), ("loop", "loop")]
SETTINGS = {**QUICK, "graph.max_references": 2, "graph.directed": True}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    walkvec.run(write_edges(folder / "edges.tsv", EDGES), folder / "out", SETTINGS)
    return folder


@pytest.fixture
def out(first_run, tmp_path):
    """A finished run of our own, under a name that Spark would take for a glob or a URL."""
    return shutil.copytree(first_run / "out", tmp_path / "out 12:30 [1] {a} 5%20")


@pytest.fixture
def rerun(first_run, out):
    def redone(changes=None, source=first_run / "edges.tsv"):
        stages = walkvec.run(source, out, SETTINGS | (changes or {}))
        return [name for name, stage in stages.items() if not stage.reused]

    return redone


def test_every_input_node_has_a_row_that_says_where_its_vector_came_from(first_run):
    table = {row["id"]: row for row in rows(first_run / "out/embeddings.parquet")}
    origins = {node: row["origin"] for node, row in table.items()}
    assert origins == dict.fromkeys("pqxy", "trained") | {"leaf": "folded", "loop": "unreached"}
    assert table["leaf"]["vector"][:-1] == table["p"]["vector"][:-1]  # the last column is each one's direction
    assert table["loop"]["vector"] == [0] * 8
    assert np.any(table["x"]["vector"])  # a sink
    assert pq.read_schema(first_run / "out/embeddings.parquet").field("vector").type == pa.list_(pa.float32())


def test_run_json_describes_each_stage(out):
    run = record(out)
    assert (run["format_version"], run["backend"], run["settings"]["train"]["dim"]) == (2, "embedded", 8)
    assert list(run["stages"]) == ["ingest", "graph", "walk", "train"]
    for stage in run["stages"].values():
        assert stage.keys() == {"path", "fingerprint", "seconds", "counts", "reused"}
        assert (out / stage["path"]).exists()


@pytest.mark.parametrize(
    ("changes", "redone"),
    [
        ({}, []),
        ({"spark.master": "local[1]", "walk.strategy": "broadcast", "train.engine": "native"}, []),
        ({"train.dim": 4}, ["train"]),
        ({"seed": 1}, ["walk", "train"]),
        ({"graph.directed": False}, ["graph", "walk", "train"]),
    ],
)
def test_a_change_redoes_exactly_what_depends_on_it(first_run, out, rerun, changes, redone):
    planned = walkvec.plan(first_run / "edges.tsv", out, SETTINGS | changes)
    assert [name for name, reused in planned.reused.items() if not reused] == redone
    assert (planned.nodes, planned.nodes_known) == (6, True)
    assert rerun(changes) == redone
    assert len(list((out / "stages").iterdir())) == 4


def test_a_changed_input_redoes_everything(rerun, out, tmp_path):
    assert rerun(source=write_edges(tmp_path / "edges.tsv", [*EDGES, ("q", "new")])) == [
        "ingest",
        "graph",
        "walk",
        "train",
    ]
    assert walkvec.similar(out, "new")


def test_a_damaged_stage_is_made_again_and_gives_the_same_vectors(rerun, out):
    before = walkvec.open_embeddings(out).vectors
    shard = next(out.glob("stages/walk-*/*.parquet"))
    shard.write_bytes(shard.read_bytes()[:50])
    (out / "embeddings.parquet").unlink()
    next(out.glob("stages/train-*/model.npz")).unlink()
    assert rerun() == ["walk", "train"]
    assert walkvec.open_embeddings(out).vectors.tobytes() == before.tobytes()


def test_a_failed_run_leaves_the_last_embeddings_and_their_stages(rerun, out):
    before = (out / "embeddings.parquet").read_bytes()
    with pytest.raises(DivergedError):
        rerun({"train.learning_rate": 1e30, "seed": 5})
    assert (out / "embeddings.parquet").read_bytes() == before
    assert "train" not in record(out)["stages"]
    assert rerun() == []


def test_later_commands_carry_on_with_the_stored_settings(out):
    assert walkvec.run(None, out, {"train.dim": 3})["walk"].reused
    assert walkvec.open_embeddings(out).vectors.shape == (6, 3)
    with pytest.raises(SettingsError, match="ingested"):
        walkvec.run(None, out, {"input.header": True})


@pytest.mark.parametrize("name", ["thesis.txt", "run.json", "embeddings.parquet"])
def test_someone_elses_folder_is_left_alone(first_run, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(OutputError, match=name):
        walkvec.run(first_run / "edges.tsv", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_files_added_to_our_folder_are_never_cleaned_or_replaced(rerun, out):
    for name in ("notes.txt", "stages/walk-notes.txt"):
        (out / name).write_text("mine")
    rerun({"train.dim": 2})
    assert (out / "notes.txt").exists() and (out / "stages/walk-notes.txt").exists()
    pq.write_table(pa.table({"mine": [1]}), out / "embeddings.parquet")
    with pytest.raises(OutputError, match="not written by walkvec"):
        rerun()


def test_a_second_writer_is_refused(rerun, out):
    workspace = Workspace(out)
    with workspace.writing(workspace.settings), pytest.raises(OutputError, match="Another walkvec"):
        rerun()


def test_a_model_too_large_for_memory_is_refused_before_walking(rerun, out, monkeypatch):
    monkeypatch.setattr("embedding_lib.backends.machine.total_memory", lambda: 1 << 20)
    with pytest.raises(LimitError, match=r"6 nodes in 8 dimensions needs .* train\.dim"):
        rerun({"seed": 9})
    assert len(list(out.glob("stages/walk-*"))) == 1


def test_an_output_with_an_awkward_name_is_written_on_spark_too(spark, first_run, out):
    stages = walkvec.run(first_run / "edges.tsv", out, SETTINGS | {"graph.directed": False}, spark=spark)
    assert not stages["graph"].reused and stages["graph"].counts["nodes"] == 6
    assert len(walkvec.similar(out, "p")) == 3
