import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.lanes import padded, width_of
from embedding_lib.kernels.skipgram import GROUP, SPACING, Vocabulary, fill_batch, new_batch, train_batch
from embedding_lib.kernels.walks import Walks
from tests.support import command

NODES = 30


def filled(walks, window, keep=(), noise=None):
    table = alias_table(np.ones(NODES) if noise is None else noise)
    vocabulary = Vocabulary(np.float32(keep), *table, np.zeros(NODES, bool))
    flat = Walks(np.concatenate(walks).astype(np.int32), np.cumsum([0, *map(len, walks)], dtype=np.int32))
    batch = new_batch(len(flat.nodes), window)
    return batch, fill_batch(flat, vocabulary, window, np.uint64(5), batch), vocabulary


def reference_update(batch, walks, inputs, outputs, rate, negatives):
    """The module's formula, a row at a time, in double precision."""
    for first, end in zip(batch.ends[:walks], batch.ends[1 : walks + 1], strict=True):
        for at in range(first, end):
            near = range(max(first, at - batch.reaches[at]), min(end, at + batch.reaches[at] + 1))
            contexts = [batch.tokens[other] for other in near if other != at]
            noise = [batch.noise[at + rank * SPACING] for rank in range(GROUP)]
            centre = inputs[batch.tokens[at]].copy()
            steps = [-rate * negatives * len(contexts) / GROUP * expit(centre @ outputs[node]) for node in noise]
            steps += [rate * (1 - expit(centre @ outputs[node])) for node in contexts]
            for node, step in zip(noise + contexts, steps, strict=True):
                inputs[batch.tokens[at]] += step * outputs[node]
                outputs[node] += step * centre


@pytest.mark.parametrize(("dim", "window"), [(2, 1), (32, 4), (50, 10), (300, 3)])
def test_the_update_matches_numpy(dim, window):
    random = np.random.default_rng(dim)
    batch, walks, _ = filled([random.integers(NODES, size=size) for size in (2, 25, 1, 7)], window)
    matrices = np.zeros((2, NODES, padded(dim)), np.float32)
    matrices[:, :, :dim] = random.normal(size=(2, NODES, dim)) * 1.5 / dim**0.25
    before, expected = matrices.copy(), matrices.astype(np.float64)
    reference_update(batch, walks, *expected, 0.02, 5)
    train_batch(batch, walks, *matrices, width_of(matrices[0]), 0.02, 5)
    assert abs(expected - before).max() > 0.05
    np.testing.assert_allclose(matrices, expected, atol=5e-4)
    assert not matrices[:, :, dim:].any()


def test_the_update_is_the_same_on_a_processor_without_wide_vectors(tmp_path):
    test = f"{__file__}::test_the_update_matches_numpy"
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    result = command("-q", f"{test}[50-10]", program=["pytest"], **plain)
    assert "1 passed" in result.stdout


def test_windows_and_noise_follow_their_distributions():
    noise = np.arange(NODES, dtype=float)
    batch, _, _ = filled([np.arange(200_000) % NODES], window=4, noise=noise)
    np.testing.assert_allclose(np.bincount(batch.reaches[:200_000]) / 200_000, [0, 0.25, 0.25, 0.25, 0.25], atol=0.005)
    np.testing.assert_allclose(np.bincount(batch.noise[:200_000]) / 200_000, noise / noise.sum(), atol=0.002)
    assert 0 not in batch.noise[:200_000]


def test_a_node_left_alone_by_subsampling_is_not_counted_as_paired():
    batch, walks, vocabulary = filled([[0, 1], [2, 0, 3], [4]], window=2, keep=[0] + [1] * (NODES - 1))
    assert batch.tokens[: batch.ends[walks]].tolist() == [2, 3]
    assert np.flatnonzero(vocabulary.paired).tolist() == [2, 3]


@given(st.lists(st.integers(0, 1000), min_size=1).filter(any))
def test_an_alias_table_holds_exactly_the_given_distribution(weights):
    cutoffs, aliases = alias_table(np.array(weights, float))
    kept = np.minimum(cutoffs, 1)
    chances = (kept + np.bincount(aliases, 1 - kept, len(weights))) / len(weights)
    np.testing.assert_allclose(chances, np.array(weights) / sum(weights), atol=1e-6)
