import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import normalized_mutual_info_score

import embedding_lib as walkvec
from embedding_lib.graph.stored import load_csr, load_strengths
from embedding_lib.messages.errors import InputError, OutputError, SettingsError
from embedding_lib.models.graph_bert.contexts import contexts_of
from embedding_lib.models.graph_bert.features import choose_features, convolve, scaled
from embedding_lib.settings.files import read_changes
from embedding_lib.settings.schema import Settings
from tests.support import COMMUNITIES, command, record, rows, run_on, same_community_share, stored_graph, write_edges

SMALL = {"train": {"model": "graph-bert", "dim": 16, "epochs": 60, "threads": 1}}
CLASSES = np.arange(240) // 40
# Four words a node, of which each is from its community's five with a chance of one half.
WORDS = np.where(
    np.random.default_rng(0).random((240, 4)) < 0.5,
    CLASSES[:, None],
    np.random.default_rng(1).integers(6, size=(240, 4)),
) * 5 + np.random.default_rng(2).integers(5, size=(240, 4))


def network_and_inputs(folder, changes):
    from embedding_lib.models.graph_bert.network import GraphBert, Inputs
    from embedding_lib.models.neural import DEVICE, seeded

    graph, settings = stored_graph(folder, [*COMMUNITIES.edges, (240, 241)]), Settings().changed(SMALL | changes)
    contexts = contexts_of(
        load_csr(graph, directed=False), sum(load_strengths(graph)), range(242), settings.bert.context
    )
    words = csr_array((np.ones(960), (np.repeat(np.arange(240), 4), WORDS.ravel())), (242, 30))
    with seeded(settings):
        return (
            GraphBert(30, settings).to(DEVICE),
            Inputs.of(graph, contexts, scaled(words, "").matrix, settings),
            settings,
        )


def test_the_residual_is_one_graph_convolution(neural):
    import torch
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    adjacency, features = nx.to_scipy_sparse_array(COMMUNITIES), np.random.default_rng(0).random((240, 3), np.float32)
    ends, weights = gcn_norm(torch.tensor(np.array(adjacency.nonzero())).long())
    expected = csr_array((weights.numpy(), tuple(ends.numpy()))) @ features
    assert convolve(adjacency, csr_array(features)).toarray() == pytest.approx(expected, abs=1e-5)


def test_a_vector_depends_on_neither_its_batch_nor_the_padding_of_its_context(neural, tmp_path):
    network, inputs, _ = network_and_inputs(tmp_path, {})
    together = network.embed(inputs, np.arange(242))
    assert network.embed(inputs, np.array([7])) == pytest.approx(together[[7]], abs=1e-4)
    unpadded = network_and_inputs(tmp_path, {"bert.context": 1})[1]
    assert network.embed(unpadded, np.array([240])) == pytest.approx(together[[240]], abs=1e-4)


@pytest.mark.parametrize("name", ["raw", "role", "rank", "hop"])
def test_each_input_embedding_has_an_effect(neural, tmp_path, name):
    import torch

    network, inputs, _ = network_and_inputs(tmp_path, {"bert.residual": "none"})
    batch = inputs.around(np.arange(20))
    altered = {
        "raw": batch._replace(raw=batch.raw._replace(values=-batch.raw.values)),
        "role": batch._replace(roles=batch.roles + 1),
        "rank": batch._replace(tokens=batch.tokens.flip(1), hops=batch.hops.flip(1), absent=batch.absent.flip(1)),
        "hop": batch._replace(hops=batch.hops + 1),
    }
    assert torch.allclose(network.eval()(batch), network(batch), atol=1e-5)
    assert not torch.allclose(network(batch), network(altered[name]), atol=1e-5)


@pytest.mark.parametrize("bert", [{"residual": "none"}, {"residual": "raw"}, {"layers": 50}], ids=str)
def test_it_learns_to_classify(neural, tmp_path, bert):
    from embedding_lib.models.graph_bert.tuning import Labelled, classify

    network, inputs, settings = network_and_inputs(
        tmp_path, {"bert": bert, "train.epochs": 20 if "layers" in bert else 60}
    )
    train, val = (Labelled(nodes := np.arange(first, 240, 4), CLASSES[nodes]) for first in (0, 1))
    assert (
        np.mean(classify(network, inputs, train, val, settings, pretrained=False).classes[2:240:4] == CLASSES[2::4])
        > 0.8
    )


def test_recovering_the_structure_alone_finds_the_communities(neural, tmp_path, monkeypatch):
    from embedding_lib.models.graph_bert import pretraining

    monkeypatch.setattr(pretraining, "_RECONSTRUCTION_WEIGHT", 0)
    _, inputs, settings = network_and_inputs(tmp_path, {})
    assert same_community_share(pretraining.pretrain(inputs, np.arange(240), settings, None)[1][:240]) > 0.85


def test_contexts_are_the_same_on_both_backends(spark, tmp_path):
    def contexts(**where):
        return run_on(COMMUNITIES.edges, tmp_path, SMALL | where, until="walk")["context"].location

    expected = rows(folder := contexts(backend="embedded"))
    folder.remove()
    assert rows(contexts(backend="spark")) == expected and len(expected) == 240


def test_no_residual_can_be_asked_for_on_the_command_line():
    assert Settings().changed(read_changes(None, ["bert.residual=none"])).bert.residual == "none"


@pytest.fixture(scope="module")
def run(neural, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_edges(
        folder / "features.tsv",
        [("node", "feature"), *((node, f"w{word}") for node in range(240) for word in WORDS[node])],
    )
    write_edges(folder / "labels.tsv", [("node", "label"), *((node, "abcdef"[CLASSES[node]]) for node in range(240))])
    write_edges(
        folder / "split.tsv", [("node", "split"), *((node, ["train", "val", "test"][node % 3]) for node in range(240))]
    )
    changes = SMALL | {"features.file": folder / "features.tsv"}
    walkvec.run(write_edges(folder / "e.tsv", COMMUNITIES.edges), folder / "out", changes)
    return folder


def test_a_run_finds_contexts_instead_of_walks(run):
    assert list(record(run / "out")["stages"]) == ["ingest", "graph", "context", "train"]
    assert same_community_share(walkvec.open_embeddings(run / "out")[range(240)]) > 0.9
    assert 'id="loss"' in (run / walkvec.report(run / "out")).read_text()
    assert all(walkvec.plan(None, run / "out").reused.values())
    (run / "features.tsv").write_text((run / "features.tsv").read_text() + "0\tnew\n")
    assert walkvec.plan(None, run / "out").reused == {"ingest": True, "graph": True, "context": True, "train": False}


def test_fine_tuning_writes_predictions_and_never_sees_test_labels(run):
    result = command(
        "finetune",
        run / "out",
        "--labels",
        run / "labels.tsv",
        "--split",
        run / "split.tsv",
        "--set",
        "train.epochs=20",
    )
    assert result.returncode == 0, result.stderr
    predictions = rows(run / "out/predictions.parquet")
    right = np.mean(
        [row["prediction"] == "abcdef"[CLASSES[int(row["id"])]] for row in predictions if int(row["id"]) % 3 == 2]
    )
    assert right > 0.85 and f"{round(right, 4)} test accuracy" in result.stdout

    spoilt = write_edges(
        run / "spoilt.tsv", [("node", "label"), *((n, "abcdef"[CLASSES[n] * (n % 3 < 2)]) for n in range(240))]
    )
    walkvec.finetune(run / "out", spoilt, split=run / "split.tsv", settings={"train.epochs": 20})
    assert rows(run / "out/predictions.parquet") == predictions


def test_fine_tuning_clusters_without_labels(run):
    found = rows(walkvec.finetune(run / "out", clusters=6, to=run / "clusters.parquet").location)
    assert (
        normalized_mutual_info_score([CLASSES[int(row["id"])] for row in found], [row["prediction"] for row in found])
        > 0.8
    )


def test_fine_tuning_refuses_what_would_go_wrong(run):
    with pytest.raises(OutputError, match="other results"):
        walkvec.finetune(run / "out", clusters=2, to=run / "out/embeddings.parquet")
    with pytest.raises(SettingsError, match=r"bert\.layers"):
        walkvec.finetune(run / "out", clusters=2, settings={"bert.layers": 3})
    with pytest.raises(InputError, match="several labels"):
        walkvec.finetune(run / "out", write_edges(run / "two.tsv", [("node", "label"), (1, "a"), (1, "b"), (2, "a")]))


def test_features_are_a_files_or_else_the_titles_or_else_structural(tmp_path):
    def chosen(titles, content=None):
        graph, file = stored_graph(tmp_path / "graph", [(0, 1), (1, 2)], titles), tmp_path / "f.csv"
        file.write_text(content or "")
        features = choose_features(graph, Settings().changed(SMALL | {"features.file": content and file}).features)
        return features.source, features.matrix.toarray()

    titles = ["Bat viruses", "bat flight", "Viruses"]
    assert chosen([None] * 3)[0] == "structure"
    assert chosen(titles)[1] == pytest.approx(np.array([[0.5**0.5] * 2, [1, 0], [0, 1]]))
    assert chosen(titles, "node;feature;value\n0;b;-4\n0;a;3,0\n2;b;0,5\n0;b;-4")[1] == pytest.approx(
        np.array([[0.6, -0.8], [0, 0], [0, 1]])
    )
    with pytest.raises(InputError, match="two values"):
        chosen(titles, "node,feature,value\n0,a,1\n0,a,2\n")
    with pytest.raises(InputError, match="line 3"):
        chosen(titles, "node,feature,value\n0,a,1\n1,a,nan\n")
    with pytest.raises(InputError, match=r"features\.value"):
        chosen(titles, "node,feature,frequency\n0,a,3\n1,a,0\n")
    with pytest.raises(InputError, match=r"features\.feature"):
        chosen(titles, "node,height,weight\n0,170,60\n1,180,80\n")


def test_a_stored_path_means_the_same_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Settings().changed(SMALL | {"features.file": "f.csv"}).features.file == str(tmp_path / "f.csv")
