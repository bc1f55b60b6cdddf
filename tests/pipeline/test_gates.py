import networkx as nx
import numpy as np
import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import GateError
from tests.pipeline.nights import EDGES, SETTINGS, by_id
from tests.support import command

AFRESH = {"train.previous": None}
SHUFFLED = np.random.default_rng(0).permutation(EDGES).tolist()


def test_a_half_delivered_input_is_refused_night_after_night_without_piling_up(night, out):
    before = (out / "embeddings.parquet").read_bytes()
    for delivered in (100, 101, 102):
        with pytest.raises(GateError, match=r"nodes, under 50% of the 400 .* gates\.min_node_share=0"):
            night(EDGES[:delivered], AFRESH)
    assert (out / "embeddings.parquet").read_bytes() == before
    assert len(list(out.glob("stages/graph-*"))) == 2  # the published run's, and the last attempt's
    shown = " ".join(command("status", out).stdout.split())
    assert "no run is writing" in shown and "walk waiting train waiting published earlier run 400 trained" in shown

    assert walkvec.run(None, out, {"gates.min_node_share": 0})["train"].counts["trained"] < 200
    assert len(list(out.glob("stages/*"))) == 4


def test_a_start_of_the_file_that_names_most_nodes_is_refused_for_its_edges(night, out):
    start = SHUFFLED[: len(EDGES) // 5]
    assert len(set(np.ravel(start))) > 300
    with pytest.raises(GateError, match=f"{len(start)} edges, under 50% of the {len(EDGES):,}"):
        night(start)


@pytest.mark.parametrize("changes", [{}, AFRESH], ids=["an update", "afresh"])
def test_part_of_the_same_graph_is_refused_under_another_name(night, out, changes):
    with pytest.raises(GateError, match=r"tuesday\.tsv gives"):
        night(EDGES[:10], changes, name="tuesday.tsv")


def test_an_update_is_guarded_by_the_output_that_it_continues(night, out, tmp_path):
    (tmp_path / "tuesday.tsv").write_text("1 2\n2 3\n")
    with pytest.raises(GateError, match="of the 400"):
        walkvec.run(tmp_path / "tuesday.tsv", tmp_path / "tuesday", SETTINGS | {"train.previous": out})


def test_another_graph_may_be_much_smaller(night, out):
    night(nx.karate_club_graph().edges, AFRESH, name="karate.tsv")
    assert len(by_id(out)) == 34


def test_pruning_is_no_loss_of_edges(night, out):
    assert night(EDGES, {"graph.max_references": 1, **AFRESH})["graph"].counts["edges"] < len(EDGES) / 2


def test_a_low_link_score_stops_publishing_and_a_good_one_does_not(out, backend):
    with pytest.raises(GateError, match=r"MRR on held-out links is 0\.\d+, under gates\.min_mrr=0\.9"):
        walkvec.run(None, out, {"train.dim": 8, "gates.min_mrr": 0.9, **AFRESH}, **backend)
    assert walkvec.open_embeddings(out).vectors.shape[1] == 16
    walkvec.run(None, out, {"gates.min_mrr": 0.1}, **backend)
    assert walkvec.open_embeddings(out).vectors.shape[1] == 8
