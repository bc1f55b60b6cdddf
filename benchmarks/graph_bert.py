"""Graph-BERT on the Planetoid splits. Every choice is made on the validation nodes."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import embedding_lib as walkvec
from benchmarks.contest import whole_job
from benchmarks.datasets import real_corpus
from benchmarks.folders import SHARED, WORK
from benchmarks.peers import Table
from benchmarks.recipes import Recipe, Size
from embedding_lib.ingest.features import read_features
from embedding_lib.ingest.labels import read_labels, read_split

PAPER = {"cora": (7, 0.01), "citeseer": (5, 0.001), "pubmed": (30, 0.0005)}  # the context and the rate
_SEEDS = 5


def _file(name: str, table: str) -> str:
    return str(SHARED / "graphs" / name / f"{table}.tsv.gz")


@contextmanager
def _pretrained(name: str, seed: int, changes: Recipe) -> Iterator[str]:
    """An OUTPUT with the paper's settings for this graph."""
    paper = {"bert.context": PAPER[name][0], "features.file": _file(name, "features"), "seed": seed, "train.threads": 1}
    with tempfile.TemporaryDirectory(dir=WORK) as output:
        walkvec.run(_file(name, "edges"), output, walkvec.read_changes("graph-bert") | paper | changes)
        yield output


def _accuracies(name: str, output: str, epochs: int | None, *, pretrained: bool) -> tuple[float, float]:
    """On the validation and on the test nodes."""
    tuning = {"train.learning_rate": PAPER[name][1], "train.epochs": epochs}
    labels, split = _file(name, "labels"), _file(name, "split")
    counts = walkvec.finetune(output, labels, split=split, pretrained=pretrained, settings=tuning).counts
    return 100 * counts["val_accuracy"], 100 * counts["test_accuracy"]


def _nmi(name: str, output: str, *, pretrained: bool) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    labels = read_labels(_file(name, "labels"), walkvec.Settings().labels, walkvec.open_embeddings(output).ids)
    walkvec.finetune(output, clusters=len(labels.names), pretrained=pretrained)
    found = pq.read_table(Path(output, "predictions.parquet"))["prediction"].take(labels.rows).to_pylist()
    return 100 * float(normalized_mutual_info_score(labels.matrix.argmax(axis=1), found))


def _gcn(name: str, seed: int) -> tuple[float, ...]:
    """Kipf and Welling's: 16 hidden units, dropout 0.5, rate 0.01, and weight decay 5e-4 in the first layer."""
    import torch
    from sklearn.preprocessing import normalize
    from torch.nn.functional import cross_entropy, dropout
    from torch_geometric.nn import GCNConv

    settings, ends = walkvec.Settings(), np.loadtxt(_file(name, "edges"), int, skiprows=1, usecols=(0, 1))
    ids = pa.chunked_array([np.arange(ends.max() + 1)]).cast("string")
    ends = ends[ends[:, 0] != ends[:, 1]].T
    arcs = torch.tensor(np.hstack([ends, ends[::-1]]))
    features = normalize(read_features(_file(name, "features"), settings.features, ids), "l1")
    offsets, columns = torch.tensor(features.indptr).long(), torch.tensor(features.indices).long()
    values = torch.tensor(features.data).float()
    labels = read_labels(_file(name, "labels"), settings.labels, ids)
    classes = torch.tensor(labels.matrix.argmax(axis=1))
    train, *tested = read_split(_file(name, "split"), ids.take(labels.rows), settings.labels)

    torch.manual_seed(seed)
    torch.set_num_threads(1)
    first, second = GCNConv(features.shape[1], 16, cached=True), GCNConv(16, len(labels.names), cached=True)
    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimiser, scores = torch.optim.Adam(groups, 0.01), []

    def logits(training: bool) -> Any:
        kept = dropout(values, 0.5, training)
        inputs = torch.sparse_csr_tensor(offsets, columns, kept, features.shape, check_invariants=False)
        return second(dropout(first(inputs, arcs).relu(), 0.5, training), arcs)[labels.rows]

    for _ in range(200):
        optimiser.zero_grad()
        cross_entropy(logits(True)[train], classes[train]).backward()
        optimiser.step()
        with torch.no_grad():
            is_right = (logits(False).argmax(dim=1) == classes).numpy()
        scores.append(tuple(100 * float(is_right[part].mean()) for part in tested))
    return max(scores, key=lambda pair: pair[0])


def _summary(scores: Iterable[tuple[float, ...]]) -> list[str]:
    return [f"{np.mean(column):.1f} ± {np.std(column):.1f}" for column in zip(*scores, strict=True)]


def graph_bert(size: Size) -> Table:
    """Accuracy on the validation and test nodes, and clustering NMI, in percent: mean and spread over five seeds."""
    yield "graph", "model", "validation", "test", "NMI"
    for name in PAPER:
        yield name, "GCN", *_summary(_gcn(name, seed) for seed in range(_SEEDS)), ""
        scores: dict[bool, list[tuple[float, ...]]] = {False: [], True: []}
        for seed in range(_SEEDS):
            with _pretrained(name, seed, {}) as output:
                for pretrained, found in scores.items():
                    epochs = None if pretrained or name == "cora" else 400  # at low rates, random weights need longer
                    accuracies = _accuracies(name, output, epochs, pretrained=pretrained)
                    found.append((*accuracies, _nmi(name, output, pretrained=pretrained)))
        yield name, "Graph-BERT", *_summary(scores[False])
        yield name, "Graph-BERT, pre-trained", *_summary(scores[True])


def ablation(size: Size) -> Table:
    """The residuals, on Cora from random weights, over three seeds."""
    yield "bert.layers", "bert.residual", "epochs", "validation", "test"
    for layers, residual, epochs in ((2, "raw", 150), (2, "none", 150), (50, "graph-raw", 40), (50, "none", 40)):
        scores = []
        for seed in range(3):
            changes = {"bert.layers": layers, "bert.residual": residual, "train.epochs": 1}  # its weights go unused
            with _pretrained("cora", seed, changes) as output:
                scores.append(_accuracies("cora", output, epochs, pretrained=False))
        yield str(layers), residual, str(epochs), *_summary(scores)


def graph_bert_corpus(size: Size) -> Table:
    """`walkvec run` with Graph-BERT on the real corpus, from its titles."""
    yield "nodes", "context stage", "train stage", "whole job", "training memory"
    with tempfile.TemporaryDirectory(dir=WORK) as output:
        usage = whole_job(real_corpus(), output, {}, "graph-bert")
        stages = walkvec.status(output)["stages"]
    seconds = (stages["context"]["seconds"], stages["train"]["seconds"], usage.seconds)
    yield f"{stages['graph']['counts']['nodes']:,}", *(f"{part:.0f} s" for part in seconds), usage.peak_in("train")
