"""Vectors for whole graphs: accuracy on the TU collections, and time on many small graphs."""

import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import embedding_lib as walkvec
from benchmarks.contest import Contender
from benchmarks.datasets import Vectors
from benchmarks.folders import SHARED, WORK
from benchmarks.peers import Table
from benchmarks.processes import THREADS, WALKVEC, watch
from benchmarks.recipes import Size
from embedding_lib.backends.machine import gigabytes

_COLLECTIONS = ("MUTAG", "IMDB-BINARY", "PROTEINS")
_METHODS = ("anonymous-walks", "anonymous-walks-learned", "graph2vec", "diffpool")
# Its own pins are older than any wheel for this Python.
_KARATECLUB = Contender(
    "karateclub",
    "karateclub",
    ("--no-deps", "karateclub==1.3.3"),
    needs=(
        "gensim==4.4.0",
        "networkx",
        "pandas",
        "scikit-learn",
        "tqdm",
        "python-louvain",
        "pygsp",
        "python-Levenshtein",
        "six",
        "decorator",
    ),
)
_PEER_SUBSAMPLE = 1e-4  # its default
_NODES, _EXTRA_EDGES, _EPOCHS = 20, 4, 10


def graph_accuracy(size: Size) -> Table:
    """Accuracy in percent with the default settings: mean and spread over ten folds."""
    yield "method", *_COLLECTIONS
    with tempfile.TemporaryDirectory(dir=WORK) as scratch, tarfile.open(SHARED / "collections.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
        for method in _METHODS:
            scores = []
            for name in _COLLECTIONS:
                walkvec.embed_graphs(f"{scratch}/{name}", output := f"{scratch}/out", {"graphs.method": method})
                scores.append(walkvec.evaluate(output)["graph_classification"])
            yield method, *(f"{100 * score['accuracy']:.1f} ± {100 * score['accuracy_std']:.1f}" for score in scores)


def generated_graphs(path: Path, graphs: int) -> Path:
    """Random trees with a few more edges. In odd graphs, nodes attach a little more often to early ones."""
    random, later = np.random.default_rng(0), np.arange(1, _NODES)
    parents = (later * random.random((graphs, _NODES - 1)) ** (1 + np.arange(graphs)[:, None] % 2)).astype(int)
    extra = random.integers(_NODES, size=(graphs, _EXTRA_EDGES))
    src = np.hstack([np.broadcast_to(later, parents.shape), extra])
    dst = np.hstack([parents, (extra + random.integers(1, _NODES, extra.shape)) % _NODES])
    table = pa.table({"graph": np.repeat(np.arange(graphs), src.shape[1]), "src": src.ravel(), "dst": dst.ravel()})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter="\t"))
    return path


def _accuracy(vectors: Vectors) -> str:
    """Of logistic regression, from the first 5,000 graphs to the next 5,000."""
    classes, model = np.arange(5000) % 2, make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
    return f"{model.fit(vectors[:5000], classes).score(vectors[5000:10_000], classes):.3f}"


def many_graphs(size: Size) -> Table:
    """`walkvec graphs` on generated graphs of 20 nodes, process start and reading included."""
    yield "graphs", "method", "seconds", "peak memory", "accuracy"
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        for graphs in (10_000, 100_000):
            source, output = generated_graphs(Path(scratch, f"{graphs}.tsv"), graphs), f"{scratch}/out"
            for method, subsample in [*((method, 0) for method in _METHODS[:3]), ("graph2vec", _PEER_SUBSAMPLE)]:
                train = {} if method == "anonymous-walks" else {"epochs": _EPOCHS, "subsample": subsample}
                options = [f"--method={method}", *(f"--set=train.{key}={value}" for key, value in train.items())]
                usage = watch([*WALKVEC, "graphs", source, output, *options])
                accuracy = _accuracy(walkvec.open_embeddings(output)[range(10_000)])
                yield (
                    f"{graphs:,}",
                    f"{method}, subsample {subsample}",
                    f"{usage.seconds:.1f}",
                    gigabytes(usage.peak),
                    accuracy,
                )
        for subsample in (0, _PEER_SUBSAMPLE):
            arguments = source, f"{scratch}/peer", THREADS, _EPOCHS, subsample
            usage = watch([_KARATECLUB.python, "-m", "benchmarks.contenders.karateclub", *arguments])
            result = np.load(f"{scratch}/peer.npz")
            seconds = f"{usage.seconds:.1f}, of which {result['seconds']:.1f} to fit"
            yield (
                f"{graphs:,}",
                f"karateclub, subsample {subsample}",
                seconds,
                gigabytes(usage.peak),
                _accuracy(result["vectors"]),
            )
