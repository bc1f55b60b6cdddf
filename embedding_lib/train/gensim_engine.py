"""The gensim engine: skip-gram or CBOW, with negative sampling or hierarchical softmax."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from gensim.models import Word2Vec

from embedding_lib.kernels.compiling import Bools, Floats, Ints
from embedding_lib.runtime.progress import progress
from embedding_lib.runtime.settings import WORD2VEC_RATE, TrainSettings
from embedding_lib.train.corpus import Corpus


class _Sentences:
    """Every epoch's walks as lists of node numbers.

    gensim reads them in a thread of its own, and waits for ever if that thread raises. So an error is kept for later.
    """

    def __init__(self, corpus: Corpus, report: Callable[[int], None]) -> None:
        self._corpus, self._report = corpus, report
        self._done = 0
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[list[int]]:
        try:
            for shard in self._corpus.shards:
                for walks in self._corpus.read(shard):
                    nodes = walks.nodes.tolist()
                    yield from (nodes[first:end] for first, end in pairwise(walks.offsets.tolist()))
                    self._done += len(nodes)
                    self._report(self._done)
        except Exception as error:
            self.error = error


def train_gensim(corpus: Corpus, settings: TrainSettings, seed: int, threads: int) -> tuple[Floats, Bools]:
    """The input vectors, and which of them training has moved."""
    visits = corpus.count_visits(threads)
    softmax = settings.objective == "hierarchical-softmax"
    model = Word2Vec(
        vector_size=settings.dim,
        window=settings.window,
        sg=int(settings.model == "skipgram"),
        hs=int(softmax),
        negative=0 if softmax else settings.negatives,
        alpha=settings.learning_rate or WORD2VEC_RATE,
        sample=settings.subsample,
        min_count=1,
        workers=threads,
        seed=seed,
    )
    visited = np.flatnonzero(visits)
    model.build_vocab_from_freq(dict(zip(visited.tolist(), visits[visited].tolist(), strict=True)))
    before = _checksums(model.wv.vectors)
    with progress("training", int(visits.sum()) * settings.epochs) as report:
        sentences = _Sentences(corpus, report)
        model.train(sentences, total_words=int(visits.sum()), epochs=settings.epochs)
    if sentences.error:
        raise sentences.error

    nodes, learned = np.array(model.wv.index_to_key), model.wv.vectors
    del model  # and its output matrix, to make room
    vectors, trained = np.zeros((corpus.nodes, settings.dim), np.float32), np.zeros(corpus.nodes, np.bool_)
    vectors[nodes], trained[nodes] = learned, _checksums(learned) != before
    return vectors, trained


def _checksums(matrix: Floats) -> Ints:
    return np.asarray(matrix.view(np.int32).sum(axis=1, dtype=np.int32))
