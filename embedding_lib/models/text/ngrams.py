"""A bag of n-grams."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

_SPACED = {"tokenizer": str.split, "token_pattern": None, "lowercase": False, "dtype": np.int32}


def count_ngrams(texts: list[str], longest: int, min_count: int, most: int | None) -> tuple[csr_array, list[str]]:
    """A row of counts for each of the spaced texts, and each column's n-gram. One must be in `min_count` texts."""
    counter = CountVectorizer(ngram_range=(1, longest), min_df=min_count, max_features=most, **_SPACED)
    try:
        return csr_array(counter.fit_transform(texts)), counter.get_feature_names_out().tolist()
    except ValueError:  # no n-gram is that common
        return csr_array((len(texts), 0), dtype=np.int32), []


def weigh_ngrams(texts: list[str], most: int, sample: int) -> csr_array | None:
    """TF-IDF of the commonest words and pairs of words in the first `sample` texts. None if no text shares one."""
    if not (ngrams := count_ngrams(texts[:sample], 2, 2, most)[1]):
        return None
    counts = CountVectorizer(ngram_range=(1, 2), vocabulary=ngrams, **_SPACED).transform(texts)
    return csr_array(TfidfTransformer().fit_transform(counts))
