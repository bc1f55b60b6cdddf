"""graph2vec (Narayanan et al., 2017): Doc2Vec, with a graph as a document and its rooted subtrees as the words."""

import tempfile
from pathlib import Path

import numpy as np
from gensim.models import Doc2Vec
from gensim.models.word2vec import MAX_WORDS_IN_BATCH

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.roles import subtree_labels
from embedding_lib.messages.progress import progress
from embedding_lib.models.schedule import choose_epochs
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import WORD2VEC_RATE
from embedding_lib.store.manifests import Counts

_TOKENS, _FEWEST_EPOCHS, _MOST_EPOCHS = 20_000_000, 10, 50  # by default: a small collection needs more epochs
_MIN_COUNT, _GRAPHS_PER_COUNT = 5, 1000  # rarer subtrees cost much time, and say little about likeness


def documents(collection: Collection, lines: Longs, settings: Settings) -> tuple[Longs, Longs]:
    """Each line's words in a random order, and where each line starts. Graph g is on lines[g]. A word is a number.

    gensim reads no further than MAX_WORDS_IN_BATCH, so a larger graph is a sample. It skips an empty line without
    counting it, so a graph without words is given word 0.
    """
    labels = subtree_labels(collection.graph, collection.node_labels.astype(np.uint64), settings.graphs.rounds)
    words, owners = 1 + np.unique(labels.ravel(), return_inverse=True)[1], np.tile(collection.owners, len(labels))
    common = np.bincount(words)[words] >= min(1 + len(collection) // _GRAPHS_PER_COUNT, _MIN_COUNT)
    empty = np.flatnonzero(np.bincount(owners[common], minlength=len(collection)) == 0)
    words, owners = np.append(words[common], np.zeros_like(empty)), lines[np.append(owners[common], empty)]
    order = np.argsort(owners << 32 | np.random.default_rng(settings.seed).integers(1 << 32, size=len(owners)))
    sizes = np.bincount(owners)
    kept = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < MAX_WORDS_IN_BATCH
    return words[order[kept]], np.append(0, np.cumsum(np.minimum(sizes, MAX_WORDS_IN_BATCH)))


def graph2vec(collection: Collection, settings: Settings) -> tuple[Floats, Counts]:
    # A vector shows when it was trained, and collections are often sorted by label. So their order must not last.
    lines = np.random.default_rng([settings.seed, 1]).permutation(len(collection))
    train, (words, firsts) = settings.train, documents(collection, lines, settings)
    counts, threads = np.bincount(words), min(train.threads or 1, len(collection))
    epochs = choose_epochs(train, len(words), _TOKENS, _MOST_EPOCHS, _FEWEST_EPOCHS)
    options = {"negative": train.negatives, "alpha": train.learning_rate or WORD2VEC_RATE, "sample": train.subsample}
    model = Doc2Vec(vector_size=train.dim, dm=0, min_count=1, workers=threads, seed=settings.seed, **options)
    digits = len(f"{len(counts):o}")
    model.dv.index_to_key = list(range(len(collection)))
    model.build_vocab_from_freq({f"{word:0{digits}o}": count for word, count in enumerate(counts.tolist()) if count})

    # gensim divides the file among its threads by bytes, and stops each one by words. Words of one length make the two
    # agree to within a line, and claiming a line more for each thread leaves no graph out.
    text = np.full((len(words), digits + 1), ord(" "), np.uint8)
    for place in range(digits):
        text[:, digits - 1 - place] = ord("0") + (words >> 3 * place & 7)
    text[firsts[1:] - 1, -1] = ord("\n")
    claimed = len(words) + threads * int(np.diff(firsts).max())
    with tempfile.TemporaryDirectory(prefix="walkvec-") as folder, progress("training"):
        (file := Path(folder, "documents")).write_bytes(text.data)
        model.train(corpus_file=str(file), total_examples=len(collection), total_words=claimed, epochs=epochs)
    return model.dv.vectors[lines], {"subtrees": int(np.count_nonzero(counts[1:]))}
