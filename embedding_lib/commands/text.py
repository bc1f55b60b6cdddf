"""`text`: a bag of n-grams and word vectors, from a table's text or a graph's titles."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
from scipy.sparse import save_npz

from embedding_lib.backends.choice import open_backend
from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.sources import list_input, open_source, recognise, side_versions
from embedding_lib.ingest.texts import read_texts
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.messages.progress import progress
from embedding_lib.models.skipgram import word2vec_settings
from embedding_lib.models.text.words import spaced_words
from embedding_lib.pipeline.gates import check_size
from embedding_lib.pipeline.job import Job, run_recipe
from embedding_lib.pipeline.nodes import with_threads
from embedding_lib.pipeline.recipe import Fit, Recipe, Step
from embedding_lib.settings.choice import Changes, choose_settings
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.published import Fitted
from embedding_lib.store.records import RECORD_FILE
from embedding_lib.store.tables import RAW_NODES, read_folder, write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TEXTS_REVISION = 2
_NGRAMS_REVISION = _TRAIN_REVISION = 1

_TEXTS = pa.schema([("id", pa.string()), ("words", pa.large_string())])
_SIDE_FILES = dict.fromkeys(("ngrams.npz", "vocabulary.parquet", "rows.parquet"), "ngrams")
_NGRAM_SETTINGS = ("text.ngrams", "text.min_count", "text.max_ngrams")


class _Reader(NamedTuple):
    depends_on: Any
    read: Callable[[Location], pa.Table]  # ids and their texts, given a scratch folder
    shared: tuple[Location, ...] = ()


def embed_text(
    input: "str | os.PathLike[str]",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    spark: "SparkSession | None" = None,
) -> Stage:
    """Write ngrams.npz, vocabulary.parquet and rows.parquet, and each word's vector as embeddings.parquet.

    Parameters
    ----------
    input : a table with text columns. A CORD-19 release, or a run's OUTPUT, gives its nodes' titles.
    output : a folder of its own.
    settings : changes to `text.*`, and to word2vec's settings in `train`.
    spark : a session on which to read CORD-19.

    Returns
    -------
    The train stage.

    >>> embed_text("metadata.csv", "words", {"text.ngrams": 1}).counts["texts"]
    500
    """
    workspace, name = Workspace(output), os.fspath(input)
    workspace.claim("text")
    chosen = choose_settings(Settings(), settings, _used, lambda _: "`walkvec text`")
    if chosen.train.model not in ("skipgram", "cbow") or chosen.train.engine not in ("auto", "gensim"):
        raise SettingsError("Word vectors are gensim's: train.model must be skipgram or cbow.")
    with open_backend(chosen, workspace.root, spark=spark) as backend:
        reader = _reader(name, chosen, backend, workspace.root)

        def write_texts(_: Job, folder: Location) -> Counts:
            table = reader.read(folder / SCRATCH)
            words = pa.table([table.column(0), spaced_words(table.column(1))], schema=_TEXTS)
            return {"texts": write_parquet(folder / "texts.parquet", _TEXTS, [words])}

        steps = (
            Step("texts", _TEXTS_REVISION, reader.depends_on, write_texts, check=_check_size),
            Step("ngrams", _NGRAMS_REVISION, chosen.values(_NGRAM_SETTINGS), _write_ngrams),
        )
        fit = Fit(_TRAIN_REVISION, chosen.values(["seed", "train"]), _fit_words)
        recipe = Recipe("text", Location.at(name).url, chosen, steps, fit, _SIDE_FILES, reader.shared)
        return run_recipe(workspace, backend, recipe)["train"]


def _used(settings: Settings) -> list[str]:
    optimiser = ["train.model", "train.engine", "train.dim", "train.epochs", "train.learning_rate", "train.threads"]
    return ["text", "input.max_skipped", "gates.min_node_share", *optimiser, *word2vec_settings(settings.train)]


def _reader(name: str, settings: Settings, backend: Backend, output: Location) -> _Reader:
    files = list_input(name, output)
    is_run = any(file.name == RECORD_FILE for file in files)
    if not is_run and recognise(files) != "cord19":
        layout = {key: value for key, value in settings.values(["text"]).items() if key not in _NGRAM_SETTINGS}
        return _Reader([side_versions(name, output), layout], lambda _: read_texts(name, settings.text, files))
    if settings.text.columns:
        raise SettingsError(f"{name} gives only titles. For text.columns, name a table, such as metadata.csv.")
    if is_run:
        graph = Workspace(name).current("graph")
        return _Reader(graph.fingerprint, lambda _: read_folder(graph.location / "nodes", RAW_NODES))
    source = open_source(name, settings, backend, output)

    def read_titles(scratch: Location) -> pa.Table:
        source.ingest(scratch)
        return read_folder(scratch / "nodes", RAW_NODES).sort_by("id")

    return _Reader(source.fingerprint, read_titles, source.shared)


def _check_size(job: Job) -> None:
    if job.published and job.published.input == job.recipe.input:
        before = job.published.train.counts["texts"]
        check_size("texts", job.stages["texts"].counts["texts"], before, job.recipe.input, job.settings)


def _write_ngrams(job: Job, folder: Location) -> Counts:
    from embedding_lib.models.text.ngrams import count_ngrams

    wanted, table = job.settings.text, read_folder(job.stages["texts"].location, _TEXTS)
    texts = table["words"].to_pylist()
    with progress("counting n-grams"):
        matrix, ngrams = count_ngrams(texts, wanted.ngrams, wanted.min_count, wanted.max_ngrams)
    if not ngrams:
        advice = "Lower text.min_count." if any(map(str.strip, texts)) else "It holds no text."
        raise InputError(f"No word of {job.recipe.input} is in {wanted.min_count} or more rows. {advice}")
    with (folder / "ngrams.npz").replacing() as draft, draft.create() as stream:
        save_npz(stream, matrix, compressed=False)
    vocabulary = pa.table({"ngram": ngrams, "count": matrix.sum(axis=0)})
    for name, content in (("vocabulary.parquet", vocabulary), ("rows.parquet", table.select(["id"]))):
        write_parquet(folder / name, content.schema, [content])
    return {"ngrams": len(ngrams)}


def _fit_words(job: Job, _: Location) -> Fitted:
    from embedding_lib.models.text.word_vectors import train_words

    settings = with_threads(job)
    job.backend.release()
    texts = read_folder(job.stages["texts"].location, _TEXTS)["words"].to_pylist()
    with progress("training"):
        words = train_words(texts, settings, settings.train.threads or 1)
    spellings = pa.array(words.index_to_key)
    return Fitted.named(spellings, spellings, words.vectors, job.stages["texts"].counts | job.stages["ngrams"].counts)
