from unittest.mock import patch

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.messages.errors import OutputError
from tests.support import COMMUNITIES, QUICK, command, published, write_edges


def test_sums_and_means_count_each_member_that_has_a_vector_once(tmp_path):
    vectors = np.float32([[1, 2], [3, 8], [0, 0], [5, 5]])
    out = published(tmp_path, list("abcd"), vectors, np.int8([0, 1, 2, 0]))
    (groups := tmp_path / "g.csv").write_text("node,journal\na,x\nb,x\nb,x\nc,x\nb,y\nc,none\nmissing,z\nd,\n")
    assert command("pool", out, "--groups", groups).returncode == 0
    assert walkvec.open_embeddings(out / "groups")[["x", "y", "none", "z"]].tolist() == [[2, 5], [3, 8], [0, 0], [0, 0]]
    assert [match["id"] for match in walkvec.similar(out / "groups", "x")] == ["y"]
    walkvec.pool(out, groups, "sum")
    assert walkvec.open_embeddings(out / "groups")["x"].tolist() == [4, 10]
    with pytest.raises(OutputError, match="`walkvec run`"):
        walkvec.pool(out, groups, to=out)


def test_a_virtual_node_lands_among_its_community_and_no_real_node_moves(tmp_path):
    walkvec.run(write_edges(tmp_path / "e.tsv", COMMUNITIES.edges), out := tmp_path / "out", QUICK)
    before = (out / "embeddings.parquet").read_bytes()
    groups = write_edges(tmp_path / "g.tsv", [("node", "group"), *((node, node // 40) for node in range(0, 240, 13))])
    walkvec.pool(out, groups, "virtual")
    walkvec.pool(out, groups, "mean", to=tmp_path / "means")
    nodes, virtual, means = (walkvec.open_embeddings(folder) for folder in (out, out / "groups", tmp_path / "means"))
    for group in range(6):
        assert {int(match["id"]) // 40 for match in nodes.similar(virtual[group], 20)} == {group}
    assert np.linalg.norm(virtual.vectors, axis=1) == pytest.approx(2, abs=1e-3)
    assert not np.allclose(normalize(virtual.vectors), normalize(means.vectors), atol=0.01)
    assert (out / "embeddings.parquet").read_bytes() == before


def test_groups_are_reused_until_their_file_or_method_changes_and_outlast_a_run_that_was_cut_off(tmp_path):
    out = published(tmp_path, list("ab"), np.float32([[1, 2], [3, 8]]))
    (groups := tmp_path / "g.csv").write_text("node,journal\na,x\nb,x\n")
    assert [walkvec.pool(out, groups).reused for _ in range(2)] == [False, True]
    with patch("embedding_lib.pipeline.job.publish", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        walkvec.pool(out, groups, "sum")
    assert walkvec.open_embeddings(out / "groups")["x"].tolist() == [2, 5]
    assert [walkvec.pool(out, groups, "sum").reused for _ in range(2)] == [False, True]
    assert walkvec.open_embeddings(out / "groups")["x"].tolist() == [4, 10]
    groups.write_text("node,journal\na,x\nb,other\n")
    assert not walkvec.pool(out, groups, "sum").reused
    assert walkvec.open_embeddings(out / "groups")["x"].tolist() == [1, 2]
