"""The peers that run on Spark: MLlib's Word2Vec on our walks, and GraphFrames' random walks and embeddings."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.contenders.protocol import Job, Result, serve
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.settings.sections import SparkSettings


def _collected(vectors: DataFrame, key: str, column: str) -> Result:
    rows = vectors.select(key, column).collect()
    return [row[0] for row in rows], [np.array([list(row[1]) for row in rows], np.float32)]


def _mllib(spark: SparkSession, job: Job) -> Result:
    from pyspark.ml.feature import Word2Vec

    model = Word2Vec(
        vectorSize=job.settings["train.dim"],
        windowSize=job.settings["train.window"],
        maxIter=job.settings["train.epochs"],
        numPartitions=job.threads,
        minCount=1,
        inputCol="walk",
    ).fit(spark.read.text(job.walks).select(F.split("value", " ").alias("walk")))
    return _collected(model.getVectors(), "word", "vector")


def _graph(spark: SparkSession, job: Job) -> Any:
    from graphframes import GraphFrame

    return GraphFrame(spark.range(job.nodes), spark.read.csv(job.edges, "src long, dst long", sep="\t"))


def _graphframes(spark: SparkSession, job: Job) -> Result:
    from graphframes.graphframe import RandomWalkEmbeddings

    settings, model = job.settings, RandomWalkEmbeddings(_graph(spark, job))
    model.set_rw_model(
        f"{job.scratch}/walks",
        num_walks_per_node=settings["walk.per_node"],
        num_batches=1,
        walks_per_batch=settings["walk.length"],
        restart_probability=0.0,
    )
    model.set_word2vec(
        embeddings_dim=settings["train.dim"],
        window_size=settings["train.window"],
        num_partitions=job.threads,
        min_count=1,
    )
    return _collected(model.run(), "id", "embedding")


def _graphframes_walks(spark: SparkSession, job: Job) -> Result:
    """Its Python API has no walks without embeddings, so this calls the class behind them."""
    jvm: Any = spark._jvm
    walks = jvm.org.graphframes.rw.RandomWalkWithRestart().setRestartProbability(0.0)
    walks.onGraph(_graph(spark, job)._impl._jvm_graph).setTemporaryPrefix(f"{job.scratch}/batches")
    walks.setNumWalksPerNode(job.settings["walk.per_node"]).setNumBatches(1).setBatchSize(job.settings["walk.length"])
    walks.run().count()  # its one batch is in Parquet by now
    return [], []


@cache
def _backend(threads: int, *, graphframes: bool) -> SparkBackend:
    return SparkBackend(SparkSettings(master=f"local[{threads}]"), analytics=graphframes)


def prepare(job: Job) -> Callable[[], Result]:
    work = {"mllib": _mllib, "graphframes": _graphframes, "graphframes-walks": _graphframes_walks}[job.options["work"]]
    spark = _backend(job.threads, graphframes=work is not _mllib).spark
    spark.sparkContext.setCheckpointDir(f"{job.scratch}/checkpoints")
    return lambda: work(spark, job)


serve(prepare)
