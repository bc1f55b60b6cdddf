"""Run as a script, with version 0.1.0 on the path: it writes an OUTPUT of every kind in the working folder.

What that version itself reads back from them goes to seen.json.
"""

import json
import shutil
import sys
from pathlib import Path

import embedding_lib as walkvec

SMALL = {"train.dim": 16, "train.threads": 1}
MODELS = {
    "gensim": {"train.engine": "gensim"},
    "spark-engine": {"train.engine": "spark", "train.blocks": 1},
    "line": {"train.model": "line"},
    "sdne": {"train.model": "sdne", "train.epochs": 20},
    "graph-bert": {"train.model": "graph-bert", "train.epochs": 10},
}


def write_runs(spark):
    titled = SMALL | {"input.nodes": Path("nodes.tsv").resolve()}
    walkvec.run("edges.tsv", "ingested", titled, spark=spark, until="ingest")
    walkvec.run(None, shutil.copytree("ingested", "fresh"), spark=spark)
    for name, changes in MODELS.items():
        walkvec.run(None, shutil.copytree("fresh", name), changes, spark=spark)
    walkvec.run("more-edges.tsv", shutil.copytree("fresh", "updated"), titled | {"train.previous": "updated"})
    walkvec.write_sample("sample", 30)
    walkvec.run("sample", "corpus", SMALL | {"graph.max_references": 10}, spark=spark)


def write_results(spark):
    """Returns the scores, by OUTPUT."""
    walkvec.analyze("fresh", spark=spark)
    walkvec.neighbors("fresh")
    walkvec.pool("fresh", "labels.tsv")
    walkvec.finetune("graph-bert", "labels.tsv", settings={"train.epochs": 5})
    walkvec.embed_text("nodes.tsv", "words", SMALL)
    walkvec.embed_graphs("graphs.tsv", "graph2vec", SMALL, labels="kinds.tsv")
    diffpool = SMALL | {"graphs.method": "diffpool", "train.epochs": 2}
    walkvec.embed_graphs("graphs.tsv", "diffpool", diffpool, labels="kinds.tsv")
    scores = {
        "fresh": walkvec.evaluate("fresh", "labels.tsv", train_shares=[0.5], repeats=2, links=True, spark=spark),
        "graph2vec": walkvec.evaluate("graph2vec"),
    }
    walkvec.report("fresh")
    return scores


def describe(output):
    embeddings = walkvec.open_embeddings(output)
    query = embeddings.ids[int(embeddings.origins.argmin())].as_py()
    return {
        "ids": embeddings.ids.to_pylist(),
        "titles": embeddings.titles.to_pylist(),
        "vectors": embeddings.vectors.tolist(),
        "origins": embeddings.origins.tolist(),
        "query": query,
        "similar": embeddings.similar(query),
    }


def main():
    from embedding_lib.runtime.session import Cluster  # only that version has these modules
    from embedding_lib.runtime.settings import Settings

    assert Path(walkvec.__file__).is_relative_to(sys.argv[1])
    with Cluster(Settings().changed({"spark.master": "local[2]"}).spark, graphframes=True) as cluster:
        cluster.spark.conf.set("spark.sql.shuffle.partitions", "1")
        write_runs(cluster.spark)
        scores = write_results(cluster.spark)
    outputs = {str(file.parent): describe(file.parent) for file in Path().rglob("embeddings.parquet")}
    Path("seen.json").write_text(json.dumps({"outputs": outputs, "scores": scores}))


if __name__ == "__main__":
    main()
