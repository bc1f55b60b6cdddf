"""The whole job on the 13,202 parses of the 2020-03-13 release."""

import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support import command, record

MOST_CITED = "Isolation of a novel coronavirus from a man with pneumonia in Saudi Arabia"


@pytest.fixture(scope="module")
def out(unpacked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cord19")
    result = command("run", unpacked("cord19-2020-03-13"), folder, "--config", "conf/cord19.toml")
    assert result.returncode == 0, result.stderr
    return folder


def table(out, stage, name=""):
    return pq.read_table(out / record(out)["stages"][stage]["path"] / name)


def test_the_most_cited_works_are_works(out):
    assert record(out)["stages"]["ingest"]["counts"]["papers"] == 13_202
    titles = table(out, "graph", "nodes")["title"]
    assert 400_000 <= len(titles) <= 425_000
    citations = np.bincount(np.concatenate([table(out, "graph", name)["dst"] for name in ("edges", "dropped")]))
    top = titles.take(np.argsort(-citations)[:50]).to_pylist()
    assert top[0] == MOST_CITED and 455 <= citations.max() <= 475
    notices = "submit|manuscript|licen[sc]e|copyright|publisher|springer|open access|reserved|^world health organi"
    assert [title for title in top if re.search(notices, title, re.IGNORECASE)] == []


def test_every_node_has_a_vector_and_neighbours_share_a_subject(out):
    assert len(table(out, "train")) == record(out)["stages"]["graph"]["counts"]["nodes"]
    matches = json.loads(command("similar", out, MOST_CITED.lower(), "--json").stdout)
    assert sum(bool(re.search("coronavirus|MERS|Middle East", match["title"] or "", re.I)) for match in matches) >= 7


def test_spark_submit_on_the_archive_gives_the_same_graph_and_walks(java, out, shared, tmp_path):
    arguments = [shared / "cord19-2020-03-13.tar.xz", tmp_path, "--config", "conf/cord19.toml"]
    result = command("--master", "local[3]", "jobs/pipeline.py", *arguments, program=["spark-submit"])
    assert result.returncode == 0, result.stdout + result.stderr
    assert (record(out)["backend"], record(tmp_path)["backend"]) == ("embedded", "spark")
    for name in ("edges", "dropped"):
        ours, theirs = (table(folder, "graph", name) for folder in (out, tmp_path))
        order = [("src", "ascending"), ("dst", "ascending")]
        assert ours.sort_by(order).to_pydict() == theirs.sort_by(order).to_pydict()
    assert table(tmp_path, "graph", "nodes").equals(table(out, "graph", "nodes"))
    assert table(tmp_path, "walk").equals(table(out, "walk"))
    assert record(tmp_path)["stages"]["train"]["counts"] == record(out)["stages"]["train"]["counts"]
