import numpy as np
import pytest
from scipy.sparse import csr_array

import embedding_lib as walkvec
from embedding_lib.messages.errors import SetupError
from embedding_lib.settings.schema import Settings
from tests.support import COMMUNITIES, same_community_share, stored_graph, write_edges

SMALL = {"train": {"model": "sdne", "dim": 16, "threads": 1}, "sdne.hidden": 32}


def test_the_sparse_loss_is_the_papers_dense_one(neural, monkeypatch):
    import torch

    from embedding_lib.models.sdne import network as sdne

    random = np.random.default_rng(0)
    dense = np.triu(random.uniform(0.5, 2, (30, 30)) * (random.random((30, 30)) < 0.3), 1).astype(np.float32)
    model = sdne.Sdne(csr_array(dense := dense + dense.T), Settings().changed(SMALL | {"sdne.alpha": 0.7})).cpu()
    torch.nn.init.normal_(model.last.weight)
    rows = torch.tensor(dense)
    codes = model.encoder(torch.nn.functional.normalize(rows) @ model.first.weight)
    second = ((model.decoder(codes) @ model.last.weight.T - rows) * torch.where(rows > 0, 10, 1)).square().sum()
    expected = (
        second + 0.7 / (rows > 0).sum(dim=1).float().mean() * (rows * torch.cdist(codes, codes).square()).sum()
    ).item() / 30
    assert model.loss(np.arange(30), random).item() == pytest.approx(expected, rel=1e-4)
    monkeypatch.setattr(sdne, "_SAMPLED_COLUMNS", 10)
    assert np.mean([model.loss(np.arange(30), random).item() for _ in range(300)]) == pytest.approx(expected, rel=0.01)


def test_a_resumed_run_equals_an_unbroken_one(neural, tmp_path, monkeypatch):
    from embedding_lib.models.sdne.network import Sdne, train_sdne

    monkeypatch.setattr("embedding_lib.models.sdne.network._SAMPLED_COLUMNS", 50)
    graph, settings = stored_graph(tmp_path, COMMUNITIES.edges), Settings().changed(SMALL)
    settings, loss, calls = (
        settings.changed({"train.epochs": 2, "train.batch": 50, "train.checkpoint_seconds": 0}),
        Sdne.loss,
        [],
    )
    unbroken = train_sdne(graph, settings, None)[0]
    monkeypatch.setattr(Sdne, "loss", lambda *given: calls.append(1) or loss(*given) * (1 // (len(calls) != 3)))
    with pytest.raises(ZeroDivisionError):
        train_sdne(graph, settings, graph.location / "model.npz")
    assert train_sdne(graph, settings, graph.location / "model.npz")[0].tobytes() == unbroken.tobytes()
    assert len(calls) == 11


def test_a_run_finds_planted_communities(neural, tmp_path):
    walkvec.run(write_edges(tmp_path / "e.tsv", COMMUNITIES.edges), tmp_path / "out", SMALL)
    assert same_community_share(walkvec.open_embeddings(tmp_path / "out")[range(240)]) > 0.9


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("embedding_lib.models.entry.find_spec", lambda _: None)
    with pytest.raises(SetupError, match="`neural`"):
        walkvec.run(write_edges(tmp_path / "e.tsv", [(1, 2)]), tmp_path / "out", SMALL)
    assert not (tmp_path / "out").exists()
