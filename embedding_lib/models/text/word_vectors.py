"""Word2Vec on text."""

from collections.abc import Iterator

from gensim.models import KeyedVectors
from gensim.models.word2vec import MAX_WORDS_IN_BATCH

from embedding_lib.messages.errors import InputError
from embedding_lib.models.skipgram.gensim_engine import new_word2vec
from embedding_lib.settings.schema import Settings

_EPOCHS = 5
_SUBSAMPLE = 1e-3  # word2vec's own, because "the" is far commoner in text than any node is in walks


class _Sentences:
    def __init__(self, texts: list[str]) -> None:
        self._texts = texts

    def __iter__(self) -> Iterator[list[str]]:
        for words in map(str.split, self._texts):  # gensim would cut a longer one short
            yield from (words[first : first + MAX_WORDS_IN_BATCH] for first in range(0, len(words), MAX_WORDS_IN_BATCH))


def train_words(texts: list[str], settings: Settings, threads: int) -> KeyedVectors:
    """Vectors for the words of the spaced texts that occur `text.min_count` times, the commonest first."""
    model = new_word2vec(
        settings, threads, min_count=settings.text.min_count, sample=settings.train.subsample or _SUBSAMPLE
    )
    model.build_vocab(sentences := _Sentences(texts))
    if model.hs and len(model.wv) < 2:  # gensim would wait for ever
        raise InputError("Hierarchical softmax needs two words or more. Lower text.min_count.")
    model.train(sentences, total_examples=model.corpus_count, epochs=settings.train.epochs or _EPOCHS)
    return model.wv
