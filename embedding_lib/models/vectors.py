"""How vectors start, and the length that they end with."""

import numpy as np

from embedding_lib.kernels.compiling import Floats

LENGTH = 2  # what linear models with default regularisation did best on


def to_unit_length(vectors: Floats) -> Floats:
    """In place."""
    with np.errstate(all="ignore"):  # training that diverges is reported when it ends
        vectors *= (np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1e-30) ** -0.5)[:, None]
    return vectors


def add_small_noise(rows: Floats, seed: int, matrix: int) -> None:
    """word2vec's start. Each `matrix` of a model gets other noise."""
    rows += (np.random.default_rng([seed, matrix]).random(rows.shape, np.float32) - 0.5) * (2 / rows.shape[1])
