"""Graph-BERT on the Planetoid splits. Every choice is made on the validation nodes."""

import tempfile
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize
from torch_geometric.nn import GCNConv

import embedding_lib as walkvec
from benchmarks.contenders.ours import store_graph
from benchmarks.contest import whole_job
from benchmarks.datasets import SHARED, WORK, real_corpus
from benchmarks.peers import Table
from benchmarks.recipes import Size
from embedding_lib.backends.machine import gigabytes
from embedding_lib.graph.stored import load_csr, load_strengths
from embedding_lib.ingest.features import read_features
from embedding_lib.ingest.labels import read_labels, read_split
from embedding_lib.models.graph_bert.contexts import contexts_of
from embedding_lib.models.graph_bert.features import scaled
from embedding_lib.models.graph_bert.network import GraphBert, Inputs
from embedding_lib.models.graph_bert.pretraining import pretrain
from embedding_lib.models.graph_bert.tuning import Labelled, classify, cluster
from embedding_lib.models.neural import DEVICE, SparseRows, seeded, tensor
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage

PAPER = {"cora": (7, 0.01), "citeseer": (5, 0.001), "pubmed": (30, 0.0005)}  # the context and the rate
_SEEDS = 5


@dataclass(frozen=True)
class Planetoid:
    name: str
    graph: Stage
    ends: "np.ndarray[Any, Any]"
    features: csr_array
    labelled: Labelled
    train: Labelled
    val: Labelled
    test: Labelled

    def settings(self, seed: int, changes: dict[str, Any]) -> Settings:
        paper = {"train.model": "graph-bert", "train.dim": 32, "bert.context": PAPER[self.name][0]}
        return Settings().changed(paper | {"seed": seed, "train.threads": 1} | changes)

    def start(self, settings: Settings, *, pretrained: bool) -> tuple[GraphBert, Inputs]:
        graph, nodes = self.graph, self.graph.counts["nodes"]
        contexts = contexts_of(
            load_csr(graph, directed=False), np.add(*load_strengths(graph)), range(nodes), settings.bert
        )
        inputs = Inputs.of(graph, contexts, scaled(self.features, "").matrix, settings)
        if pretrained:
            return pretrain(inputs, np.arange(nodes), settings, None)[0], inputs
        with seeded(settings):
            return GraphBert(self.features.shape[1], settings).to(DEVICE), inputs

    def accuracies(
        self, network: GraphBert, inputs: Inputs, settings: Settings, *, pretrained: bool
    ) -> tuple[float, float]:
        """On the validation and on the test nodes."""
        tuned = settings.changed({"train.learning_rate": PAPER[self.name][1]})
        if not pretrained and self.name != "cora":  # at their low rates, random weights need longer
            tuned = tuned.changed({"train.epochs": 400})
        return self.scored(
            classify(deepcopy(network), inputs, self.train, self.val, tuned, pretrained=pretrained).classes
        )

    def scored(self, classes: Any) -> tuple[float, float]:
        val, test = (100 * float(np.mean(classes[part.nodes] == part.classes)) for part in (self.val, self.test))
        return val, test


@cache
def planetoid(name: str) -> Planetoid:
    folder, settings = SHARED / "graphs" / name, Settings()
    ends = np.loadtxt(folder / "edges.tsv.gz", int, skiprows=1, usecols=(0, 1))
    ids = pa.chunked_array(
        [np.arange(np.loadtxt(folder / "features.tsv.gz", int, skiprows=1, usecols=0).max() + 1)]
    ).cast("string")
    ends = ends[ends[:, 0] != ends[:, 1]].T
    labels = read_labels(f"{folder}/labels.tsv.gz", settings.labels, ids)
    classes, split = (
        labels.matrix.argmax(axis=1),
        read_split(f"{folder}/split.tsv.gz", ids.take(labels.rows), settings.labels),
    )
    graph = store_graph(list(ends), len(ids), Location.at(WORK / "planetoid" / name))
    features = read_features(f"{folder}/features.tsv.gz", settings.features, ids)
    parts = (Labelled(labels.rows[part], classes[part]) for part in split)
    return Planetoid(name, graph, ends, features, Labelled(labels.rows, classes), *parts)


def _gcn(data: Planetoid, seed: int) -> tuple[float, float]:
    """Kipf and Welling's: 16 hidden units, dropout 0.5, rate 0.01, and weight decay 5e-4 in the first layer."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    rows, dropout = SparseRows.of(normalize(data.features, "l1")), torch.nn.functional.dropout
    ends, classes = tensor(np.hstack([data.ends, data.ends[::-1]])), 1 + int(data.labelled.classes.max())
    first, second = (GCNConv(*size, cached=True).to(DEVICE) for size in ((data.features.shape[1], 16), (16, classes)))
    optimiser = torch.optim.Adam(
        [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}], 0.01
    )
    shape, scores = data.features.shape, []

    def logits(training: bool) -> Any:
        values, offsets = dropout(rows.values, 0.5, training), tensor(data.features.indptr).long()
        features = torch.sparse_csr_tensor(offsets, rows.columns, values, shape, check_invariants=False)
        return second(dropout(first(features, ends).relu(), 0.5, training), ends)

    for _ in range(200):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits(True)[data.train.nodes], tensor(data.train.classes)).backward()
        optimiser.step()
        with torch.no_grad():
            scores.append(data.scored(logits(False).argmax(dim=1).cpu().numpy()))
    return max(scores, key=lambda pair: pair[0])


def _summary(scores: Iterator[Any] | list[Any]) -> list[str]:
    return [f"{np.mean(column):.1f} ± {np.std(column):.1f}" for column in zip(*scores, strict=True)]


def graph_bert(size: Size) -> Table:
    """Accuracy on the validation and test nodes, and clustering NMI, in percent: mean and spread over five seeds."""
    yield "graph", "model", "validation", "test", "NMI"
    for name in PAPER:
        data = planetoid(name)
        yield name, "GCN", *_summary(_gcn(data, seed) for seed in range(_SEEDS)), ""
        for pretrained in (False, True):
            scores = []
            for seed in range(_SEEDS):
                network, inputs = data.start(settings := data.settings(seed, {}), pretrained=pretrained)
                accuracies = data.accuracies(network, inputs, settings, pretrained=pretrained)
                found = cluster(network, inputs, 1 + int(data.labelled.classes.max()), settings).classes
                nmi = normalized_mutual_info_score(data.labelled.classes, found[data.labelled.nodes])
                scores.append((*accuracies, 100 * nmi))
            yield name, "Graph-BERT" + ", pre-trained" * pretrained, *_summary(scores)


def ablation(size: Size) -> Table:
    """Cora without pre-training, over three seeds. With no residual, nothing stands in for an embedding."""
    yield "settings", "validation", "test"
    data, bare = planetoid("cora"), {"bert.residual": "none"}
    variants: list[dict[str, Any]] = [{"bert.residual": "raw"}, bare]
    variants += [bare | {f"bert.{name}": False} for name in ("raw", "role", "rank", "hop")]
    variants += [{"bert.layers": 50, "train.epochs": 40} | residual for residual in ({}, bare)]
    for changes in variants:
        seeds = [data.settings(seed, changes) for seed in range(3)]
        scores = [
            data.accuracies(*data.start(settings, pretrained=False), settings, pretrained=False) for settings in seeds
        ]
        yield ", ".join(f"{key}={value}" for key, value in changes.items()), *_summary(scores)


def graph_bert_corpus(size: Size) -> Table:
    """`walkvec run` with Graph-BERT on the real corpus, from its titles."""
    yield "nodes", "context stage", "train stage", "whole job", "training memory"
    with tempfile.TemporaryDirectory(dir=WORK) as output:
        usage = whole_job(real_corpus(), output, {"train.model": "graph-bert", "train.dim": 32})
        stages = walkvec.status(output)["stages"]
    seconds = (stages["context"]["seconds"], stages["train"]["seconds"], usage.seconds)
    yield (
        f"{stages['graph']['counts']['nodes']:,}",
        *(f"{part:.0f} s" for part in seconds),
        gigabytes(usage.peaks["train"]),
    )
