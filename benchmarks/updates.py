"""An update after 1% more papers, beside training afresh."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

import embedding_lib as walkvec
from benchmarks.contest import by_node, whole_job
from benchmarks.datasets import TEST, WORK, Dataset, write_tsv
from benchmarks.peers import Table
from benchmarks.recipes import CLASSIC, Size
from embedding_lib.results.link_scores import rank_links


def _new_papers(dataset: Dataset) -> "np.ndarray[tuple[int], np.dtype[np.int32]]":
    papers = np.unique(dataset.arrays["src"])
    return np.random.default_rng(0).choice(papers, len(papers) // 100, replace=False)


def update(size: Size) -> Table:
    """`walkvec run` with and without train.previous. Seconds are those of the walk and train stages."""
    yield "graph", "run", "walk", "train", "ratio", "MRR", "MRR of new papers' links", "median cosine"
    for dataset in (Dataset(size.citations, TEST), Dataset(f"generated-{size.papers}", TEST)):
        src, dst, held_out = (dataset.arrays[name] for name in ("src", "dst", "held_out"))
        new = _new_papers(dataset)
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            earlier, old = Path(scratch, "earlier.tsv"), ~np.isin(src, new)
            write_tsv(pa.table({"src": src[old], "dst": dst[old]}), earlier)
            whole_job(earlier, f"{scratch}/earlier", CLASSIC)
            times = []
            for name, changes in (("afresh", {}), ("update", {"train.previous": f"{scratch}/earlier"})):
                whole_job(dataset.edges, output := f"{scratch}/{name}", CLASSIC | changes)
                stages, published = walkvec.status(output)["stages"], walkvec.open_embeddings(output)
                vectors = by_node(dataset, published.ids.cast(pa.int64()).to_numpy(), published.vectors)
                seconds = [stages[stage]["seconds"] for stage in ("walk", "train")]
                times.append(sum(seconds))
                links = (held_out, held_out[np.isin(held_out[:, 0], new)])
                yield (
                    f"{dataset.nodes:,} nodes",
                    name,
                    *(f"{part:.1f}" for part in seconds),
                    f"{times[0] / times[-1]:.1f}x",
                    *(f"{rank_links(vectors, edges, seed=0)['mrr']:.3f} on {len(edges):,}" for edges in links),
                    str(stages["train"]["counts"].get("median_cosine", "")),
                )
                shutil.rmtree(output)
