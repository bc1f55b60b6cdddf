from collections import Counter

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.messages.errors import SettingsError
from embedding_lib.models.checkpoints import Checkpoint
from embedding_lib.models.line import training as line
from embedding_lib.settings.schema import Settings
from tests.support import COMMUNITIES, record, run_on, same_community_share, stored_graph, write_edges


def trained(folder, edges, changes, checkpoint=None):
    settings = Settings().changed({"train": {"model": "line", "dim": 16, "threads": 1}, **changes})
    return line.train_line(stored_graph(folder, edges), settings, checkpoint or Checkpoint(None, 300))


@pytest.mark.parametrize("directed", [False, True])
def test_edges_are_drawn_by_weight(tmp_path, directed):
    edges = [(0, 1, 1.0), (0, 2, 6.0), (0, 3, 0.5), (2, 3, 2.5)]
    order = line._Order(stored_graph(tmp_path, edges), Settings().changed({"graph.directed": directed}), 4, second=True)
    shares = {pair: count / 800_000 for pair, count in Counter(order.sample(0, 800_000).tolist()).items()}
    arcs = edges if directed else edges + [(b, a, weight) for a, b, weight in edges]
    assert shares == pytest.approx({(a, b): weight / (10 if directed else 20) for a, b, weight in arcs}, abs=0.004)


@pytest.mark.parametrize("order", ["first", "second", "both"])
def test_each_order_finds_planted_communities(tmp_path, order):
    vectors, _ = trained(tmp_path, COMMUNITIES.edges, {"line.order": order, "train.threads": 2, "train.dim": 15})
    assert vectors.shape == (240, 15)
    assert same_community_share(vectors) > 0.8


def test_the_first_order_joins_neighbours_and_the_second_those_who_share_them(tmp_path):
    edges = [(group * 10 + a, group * 10 + b) for group in range(12) for a in range(5) for b in range(5, 10)]
    first, second = (normalize(trained(tmp_path, edges, {"line.order": order})[0]) for order in ("first", "second"))
    assert first[0] @ first[5] > first[0] @ first[15] + 0.5
    assert second[0] @ second[1] > second[0] @ second[5] + 0.5


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    edges, changes, sample = COMMUNITIES.edges, {"train.epochs": 5}, line._Order.sample
    unbroken, file = trained(tmp_path, edges, changes)[0], stored_graph(tmp_path, edges).location / "model.npz"
    monkeypatch.setattr(line._Order, "sample", lambda order, number, size: sample(order, number, size // (number < 50)))
    with pytest.raises(ZeroDivisionError):
        trained(tmp_path, edges, changes, Checkpoint(file, 0))
    monkeypatch.setattr(line._Order, "sample", lambda order, number, size: sample(order, number, size // (number != 0)))
    assert trained(tmp_path, edges, changes, Checkpoint(file, 300))[0].tobytes() == unbroken.tobytes()


def test_a_run_skips_the_walks_and_folds_in_sinks(tmp_path):
    source = write_edges(tmp_path / "e.tsv", [*COMMUNITIES.edges, (0, "sink")])
    changes = {"graph.directed": True, "line.order": "second", "train": {"model": "line", "dim": 8}}
    walkvec.run(source, out := tmp_path / "out", changes)
    assert list(record(out)["stages"]) == list(walkvec.status(out)["stages"]) == ["ingest", "graph", "train"]
    embeddings = walkvec.open_embeddings(out)
    assert np.array_equal(embeddings["sink"], embeddings[0])
    assert walkvec.plan(source, out, changes).reused == dict.fromkeys(record(out)["stages"], True)
    assert not walkvec.plan(source, out, changes | {"seed": 1}).reused["train"]
    assert "Embeddings of e.tsv" in (out / walkvec.report(out)).read_text()
    assert walkvec.evaluate(out)["link_prediction"]["auc"] > 0.6


@pytest.mark.parametrize("change", [{"train.engine": "gensim"}, {"train.previous": "out"}, {"features.file": "f.csv"}])
def test_settings_of_other_models_are_refused(tmp_path, change):
    with pytest.raises(SettingsError, match=f"{next(iter(change))} does not apply"):
        run_on([(0, 1)], tmp_path, {"train.model": "line", **change})


def test_a_heavy_edge_leaves_no_node_untrained(tmp_path):
    assert trained(tmp_path, [(30, 31, 1e6), *((node, (node + 1) % 30, 1.0) for node in range(30))], {})[1].all()
