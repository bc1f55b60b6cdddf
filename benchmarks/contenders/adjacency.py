"""An edge file as a sparse matrix, for the peers that take one. Arrow reads it several times faster than pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.sparse import csr_matrix

from benchmarks.contenders.protocol import Job


def read_adjacency(job: Job) -> tuple[list[Any], csr_matrix]:
    """Each node's id, and a symmetric matrix."""
    names = pyarrow.csv.ReadOptions(autogenerate_column_names=True)
    table = pyarrow.csv.read_csv(job.edges, names, pyarrow.csv.ParseOptions(delimiter="\t"))
    ends = pa.concat_arrays([*table[0].chunks, *table[1].chunks]).dictionary_encode()
    src, dst = np.split(ends.indices.to_numpy(), 2)
    weights = table[2].to_numpy().astype(np.float32) if job.weighted else np.ones(len(src), np.float32)
    listed = csr_matrix((weights, (src, dst)), (len(ends.dictionary),) * 2)
    return ends.dictionary.to_numpy(zero_copy_only=False).tolist(), listed + listed.T
