import json
import tarfile

import networkx as nx
import numpy as np
import pytest

import embedding_lib as walkvec
from embedding_lib.ingest.graph_collections import read_collection
from embedding_lib.messages.errors import GateError, InputError, SettingsError
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.models.whole_graph.graph2vec import graph2vec
from embedding_lib.results.fold_scores import cross_validate, on_vectors
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from tests.support import collection_of, command, record, write_edges

TU = {
    "A": "1, 3\n3, 1\n2, 4\n4, 4\n",
    "graph_indicator": "1\n2\n1\n2\n2\n3\n",
    "graph_labels": "-1\n1\n1\n",
    "node_labels": "5\n5\n7\n5\n9\n5\n",
}


def read(path, **changes):
    graphs = read_collection(str(path), Location.at(path).files(), Settings().changed({"graphs": changes}))
    ids, labels = graphs.ids, graphs.labels
    collection = Collection.of(graphs.sizes, graphs.src, graphs.dst, graphs.node_labels)
    edges = sorted(nx.from_scipy_sparse_array(collection.adjacency).edges)
    return (
        ids.to_pylist(),
        collection.firsts.tolist(),
        edges,
        collection.node_labels.tolist(),
        labels and labels.to_pylist(),
    )


def tu_folder(folder, **changes):
    for part, content in (TU | changes).items():
        (folder / f"X_{part}.txt").write_text(content)
    return folder


def test_a_tu_folder_is_read(tmp_path):
    assert read(tu_folder(tmp_path)) == (
        ["1", "2", "3"],
        [0, 2, 5, 6],
        [(0, 1), (2, 3)],
        [0, 1, 0, 0, 2, 0],
        ["-1", "1", "1"],
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n"}, "different graphs"),
        ({"A": "1, 3\n0, 1\n"}, "line 2"),
        ({"node_labels": "1\n"}, "1 lines, for 6 nodes"),
    ],
)
def test_a_tu_folder_that_disagrees_with_itself_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read(tu_folder(tmp_path, **changes))


def test_ids_in_a_table_count_within_their_graph_and_a_graph_needs_no_edge(tmp_path):
    (table := tmp_path / "g.csv").write_text(
        "dst,Graph,src\nb,g2,a\nb,g1,a\na,g1,b\nc,g1,b\n,lone,a\nx,loop,x\n,void,\n"
    )
    assert read(table) == (
        ["g1", "g2", "lone", "loop", "void"],
        [0, 3, 5, 6, 7, 7],
        [(0, 1), (1, 2), (3, 4)],
        [1, 2, 1, 1, 1, 0, 0],
        None,
    )
    table.write_text("g,a,b\n")
    (labels := tmp_path / "n.csv").write_text("graph,node,label\ng,b,C\ng,a,O\ng,z,C\n")
    assert read(table, node_labels=labels)[1:4] == ([0, 3], [(0, 1)], [1, 0, 0])
    labels.write_text("graph,node,label\ng,b,C\n")
    with pytest.raises(InputError, match='"a" of graph "g" has no label'):
        read(table, node_labels=labels)


@pytest.fixture
def families(tmp_path):
    """Trees, and graphs with triangles; and last, two graphs without an edge."""
    graphs = [nx.powerlaw_cluster_graph(10 + n % 7, 1 + n % 2, 0.9, seed=n) for n in range(60)]
    rows = [(n, *edge) for n, graph in enumerate(graphs) for edge in graph.edges]
    write_edges(tmp_path / "labels.tsv", [("graph", "label"), *((n, "ab"[n % 2]) for n in range(60))])
    return write_edges(
        tmp_path / "g.tsv", [("graph", "src", "dst"), *rows, ("one", 1, ""), ("two", 1, 1), ("two", 2, "")]
    )


@pytest.mark.parametrize(
    ("method", "own"),
    [
        ("anonymous-walks", {"graphs.steps": 5}),
        ("anonymous-walks-learned", {"graphs.steps": 5, "train.dim": 16}),
        ("graph2vec", {"train.dim": 16}),
        pytest.param("diffpool", {"train.dim": 16, "train.epochs": 20}, marks=pytest.mark.neural),
    ],
)
def test_each_method_tells_two_families_apart(families, tmp_path, method, own, request):
    changes = {"graphs.method": method, **own}
    if method == "diffpool":
        request.getfixturevalue("neural")
        with pytest.raises(SettingsError, match="--labels"):
            walkvec.embed_graphs(families, tmp_path / "out", changes)
    walkvec.embed_graphs(families, out := tmp_path / "out", changes, labels=tmp_path / "labels.tsv")
    embeddings = walkvec.open_embeddings(out)
    assert len(embeddings) == 62 and embeddings[["one", "two"]].any() == (not method.startswith("anonymous"))
    assert sum(int(match["id"]) % 2 for match in walkvec.similar(out, "7")) >= 7
    assert walkvec.evaluate(out)["graph_classification"]["accuracy"] > 0.9
    assert np.array_equal(np.load(walkvec.export(out, tmp_path / "v.npy")[0]), embeddings.vectors)


def test_diffpool_is_not_scored_on_labels_that_it_has_seen(neural, families, tmp_path):
    classes = np.random.default_rng(0).permutation(60) % 2
    labels = write_edges(tmp_path / "random.tsv", [("graph", "label"), *enumerate(classes)])
    walkvec.embed_graphs(families, tmp_path / "out", {"graphs.method": "diffpool", "train.epochs": 1}, labels=labels)
    trained_on = []
    with pytest.MonkeyPatch.context() as patch:
        spy = lambda collection, graphs, *_: trained_on.append(set(graphs)) or (None, np.zeros(62, int))  # noqa: E731
        patch.setattr("embedding_lib.models.whole_graph.diffpool.fit_diffpool", spy)
        assert walkvec.evaluate(tmp_path / "out")["graph_classification"]["accuracy"] == 0.5
    assert [len(graphs) for graphs in trained_on] == [54] * 10 and not set.intersection(*trained_on)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_graph2vec_trains_every_graph_on_its_own_words(threads):
    shapes = [nx.path_graph(30), nx.star_graph(40), nx.empty_graph(0), nx.cycle_graph(4000)]
    kinds = np.append(np.random.default_rng(0).integers(3, size=60), [3, 0, 3, 1])
    settings = Settings().changed({"train": {"threads": threads, "dim": 16, "epochs": 30}})
    vectors = graph2vec(collection_of([shapes[kind] for kind in kinds]), settings)[0]
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (kinds[np.argsort(units @ units.T)[:, -2]] == kinds)[kinds != 2].all()  # one word teaches little
    assert np.linalg.norm(vectors[kinds != 2], axis=1).min() > 1


def test_graph2vec_cannot_tell_where_in_the_collection_a_graph_was():
    graphs = collection_of([nx.gnm_random_graph(15, 25, seed) for seed in range(600)])
    vectors = graph2vec(graphs, Settings().changed({"train": {"threads": 2, "epochs": 20}}))[0]
    assert cross_validate(on_vectors(vectors), np.arange(600), np.arange(600) // 300, 0)["accuracy"] < 0.58


def test_a_folder_may_hold_the_labels_and_the_output_and_half_of_it_is_refused(families, tmp_path):
    def embed():
        return walkvec.embed_graphs(tmp_path, tmp_path / "out", {"train.epochs": 1}, labels=tmp_path / "labels.tsv")

    assert embed().counts == embed().counts
    families.write_text("\n".join(families.read_text().splitlines()[:100]))
    with pytest.raises(GateError, match="of the 62"):
        embed()


def test_graphs_redoes_only_what_a_change_touches(families, tmp_path):
    def redone(changes):
        walkvec.embed_graphs(families, tmp_path / "out", {"train.epochs": 1} | changes)
        return [name for name, stage in record(tmp_path / "out")["stages"].items() if not stage["reused"]]

    assert redone({}) == ["collection", "train"]
    assert redone({}) == []
    assert redone({"graphs.rounds": 1}) == ["train"]
    families.write_text(families.read_text() + "new\t1\t2\n")
    assert redone({"graphs.rounds": 1}) == ["collection", "train"]
    assert "new" in walkvec.open_embeddings(tmp_path / "out")


def test_one_weighted_graph_is_not_taken_for_a_collection(tmp_path):
    with pytest.raises(InputError, match=r"graphs\.id"):
        read(write_edges(tmp_path / "e.tsv", [("src", "dst", "weight"), (1, 2, 3)]))


def test_a_tu_folder_may_have_no_edge(tmp_path):
    assert read(tu_folder(tmp_path, A=""))[1:3] == ([0, 2, 5, 6], [])


def test_mutag_from_the_command_line(shared, tmp_path):
    with tarfile.open(shared / "collections.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    result = command("graphs", tmp_path / "MUTAG", tmp_path / "out", "--method", "anonymous-walks")
    assert "188 trained, 3,371 nodes, 3,721 edges" in result.stdout, result.stderr
    assert json.loads(command("evaluate", tmp_path / "out", "--json").stdout)["graph_classification"]["accuracy"] > 0.8
