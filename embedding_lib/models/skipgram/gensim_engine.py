"""The gensim engine: skip-gram or CBOW, with negative sampling or hierarchical softmax."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from gensim.models import Word2Vec

from embedding_lib.kernels.compiling import Bools, Floats, Ints
from embedding_lib.messages.progress import progress
from embedding_lib.models.checkpoints import Checkpoint
from embedding_lib.models.entry import Training
from embedding_lib.models.folding import fitted_nodes
from embedding_lib.models.loss import LossCurve, empty_curve
from embedding_lib.models.schedule import Schedule
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import WORD2VEC_RATE
from embedding_lib.store.published import Fitted
from embedding_lib.walks.corpus import Corpus


class _Sentences:
    """One shard's walks as lists of words. Node n is the word ~n, because gensim mistakes others for its row numbers.

    gensim reads them in a thread of its own, and waits for ever if that thread raises. So an error is kept for later.
    """

    def __init__(self, corpus: Corpus, number: int) -> None:
        self._corpus, self._number = corpus, number
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[list[int]]:
        try:
            for walks in self._corpus.read(self._number):
                nodes = (~walks.nodes).tolist()
                yield from (nodes[first:end] for first, end in pairwise(walks.offsets.tolist()))
        except Exception as error:
            self.error = error


def new_word2vec(chosen: Settings, threads: int, *, min_count: int, sample: float) -> Word2Vec:
    settings, softmax = chosen.train, chosen.train.objective == "hierarchical-softmax"
    return Word2Vec(
        vector_size=settings.dim,
        window=settings.chosen_window,
        sg=int(settings.model == "skipgram"),
        hs=int(softmax),
        negative=0 if softmax else settings.negatives,
        alpha=settings.learning_rate or WORD2VEC_RATE,
        sample=sample,
        min_count=min_count,
        workers=threads,
        seed=chosen.seed,
    )


def fit_gensim(training: Training) -> Fitted:
    settings = training.settings
    corpus = Corpus(training.stages["walk"].location, training.graph.counts["nodes"], settings.train.threads)
    vectors, trained = train_gensim(corpus, settings, Checkpoint(training.file, settings.train.checkpoint_seconds))
    return fitted_nodes(training.graph, vectors, trained)


def train_gensim(corpus: Corpus, chosen: Settings, checkpoint: Checkpoint) -> tuple[Floats, Bools]:
    """The input vectors, and which of them training has moved."""
    settings, visits = chosen.train, corpus.count_visits()
    model = new_word2vec(chosen, corpus.threads, min_count=1, sample=settings.subsample)
    softmax, rate = bool(model.hs), model.alpha
    visited = np.flatnonzero(visits)
    model.build_vocab_from_freq(dict(zip((~visited).tolist(), visits[visited].tolist(), strict=True)))
    nodes, rows = ~np.array(model.wv.index_to_key), np.zeros(corpus.nodes, np.int64)
    rows[nodes] = np.arange(len(nodes))
    before, total = _checksums(model.wv.vectors), int(visits.sum()) * settings.passes
    with progress("training", total) as report:
        schedule = Schedule(total, report)
        matrices, curve = (model.wv.vectors, model.syn1 if softmax else model.syn1neg), empty_curve()
        state = {"inputs": matrices[0], "outputs": matrices[1], "visits": visits, "loss": curve} | schedule.state
        checkpoint.restore(state)
        loss = None if softmax else LossCurve(corpus, settings, visits, rows)
        if loss:
            loss.record(curve, schedule.share_done, *matrices)
        for stretch in checkpoint.stretches(state, len(corpus.shards) * settings.passes):
            for number in stretch:
                sentences, tokens = _Sentences(corpus, number), corpus.tokens_in(number)
                first, last = schedule.advance(tokens)
                model.random.seed([chosen.seed, number])  # so that a resumed run draws what an unbroken one does
                model.train(sentences, total_words=tokens, epochs=1, start_alpha=rate * first, end_alpha=rate * last)
                if sentences.error:
                    raise sentences.error
                if loss:
                    loss.record(curve, schedule.share_done, *matrices)

    learned = model.wv.vectors
    del model, state, matrices  # and the output matrix, to make room
    vectors, trained = np.zeros((corpus.nodes, settings.dim), np.float32), np.zeros(corpus.nodes, np.bool_)
    vectors[nodes], trained[nodes] = learned, _checksums(learned) != before
    return vectors, trained


def _checksums(matrix: Floats) -> Ints:
    return np.asarray(matrix.view(np.int32).sum(axis=1, dtype=np.int32))
