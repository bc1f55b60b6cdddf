"""`text`: a bag of n-grams and word vectors, from a table's text or a graph's titles."""

import os
from typing import TYPE_CHECKING

import pyarrow as pa
from scipy.sparse import save_npz

from embedding_lib.backends.spark.jvm import driver_resources
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.commands.run import Changes, changed
from embedding_lib.ingest.sources import list_input, open_source, recognise, side_versions
from embedding_lib.ingest.texts import read_texts
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.messages.progress import progress
from embedding_lib.models.text.ngrams import count_ngrams
from embedding_lib.models.text.word_vectors import train_words
from embedding_lib.models.text.words import spaced_words
from embedding_lib.pipeline.flat import FlatRun, flat_run
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Stage, fingerprint
from embedding_lib.store.tables import RAW_NODES, read_folder, write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def embed_text(
    input: "str | os.PathLike[str]",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    spark: "SparkSession | None" = None,
) -> Stage:
    """Write ngrams.npz, vocabulary.parquet and rows.parquet, and each word's vector as embeddings.parquet.

    `input` is a table with text columns. A CORD-19 release, or a run's OUTPUT, gives its nodes' titles.
    """
    workspace, chosen, name = Workspace(output), changed(Settings(), settings), os.fspath(input)
    workspace.claim("text")
    if not chosen.train.walks or chosen.train.engine not in ("auto", "gensim") or chosen.train.previous:
        raise SettingsError("Word vectors are gensim's, trained afresh: train.model must be skipgram or cbow.")
    identity = fingerprint(
        "text", side_versions(name, workspace.root), chosen.text.model_dump(), chosen.affecting("train")
    )
    with flat_run(workspace, chosen, Location.at(name).url, identity) as run:
        table, wanted = _read(name, run, spark), chosen.text
        with progress("counting n-grams"):
            texts = spaced_words(table.column(1))
            matrix, ngrams = count_ngrams(texts, wanted.ngrams, wanted.min_count, wanted.max_ngrams)
        if not ngrams:
            advice = "Lower text.min_count." if any(map(str.strip, texts)) else "It holds no text."
            raise InputError(f"No word of {name} is in {wanted.min_count} or more rows. {advice}")
        with progress("training"):
            words = train_words(texts, chosen, chosen.train.threads or driver_resources().cores)
        with (workspace.root / "ngrams.npz").replacing() as draft, draft.create() as stream:
            save_npz(stream, matrix.asformat(wanted.matrix), compressed=False)
        vocabulary = pa.table({"ngram": ngrams, "count": matrix.sum(axis=0)})
        for file, content in (("vocabulary.parquet", vocabulary), ("rows.parquet", table.select(["id"]))):
            write_parquet(workspace.root / file, content.schema, [content])
        spelt = pa.array(words.index_to_key)
        return run.publish(spelt, spelt, words.vectors, {"texts": len(texts), "ngrams": len(ngrams)})


def _read(name: str, run: FlatRun, spark: "SparkSession | None") -> pa.Table:
    """Ids, and their texts."""
    files, root = list_input(name, run.workspace.root), run.workspace.root
    is_run = any(file.name == "run.json" for file in files)
    if not is_run and recognise(files) != "cord19":
        return read_texts(name, run.settings.text, files)
    if run.settings.text.columns:
        raise SettingsError(f"{name} gives only titles. For text.columns, name a table, such as metadata.csv.")
    if is_run:
        return read_folder(Workspace(name).current("graph").location / "nodes", RAW_NODES)
    with Cluster(run.settings.spark, spark, output=root) as cluster:
        source = open_source(name, run.settings, cluster, root)
        cluster.expect(run.workspace.lock.file, source.shared)
        source.ingest(run.folder / SCRATCH)
    titles = read_folder(run.folder / SCRATCH / "nodes", RAW_NODES).group_by("id").aggregate([("title", "min")])
    return titles.select(["id", "title_min"]).sort_by("id")
