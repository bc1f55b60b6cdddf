"""Dense node numbers in DuckDB, which lacks the hash that orders them."""

import duckdb
import numpy as np
import pyarrow as pa
from duckdb.func import PythonUDFType

from embedding_lib.kernels.hashing import hash_strings

# Past the limit a number is null, and the caller refuses the graph by its count of rows.
NUMBERED = """
    SELECT TRY_CAST(row_number() OVER () - 1 AS INT) AS node, *
    FROM (SELECT * FROM {nodes} ORDER BY xxhash64(id), id)
"""


def add_xxhash64(connection: duckdb.DuckDBPyConnection) -> None:
    """Give the connection Spark's function of that name, for strings."""
    connection.create_function("xxhash64", xxhash64, ["VARCHAR"], "BIGINT", type=PythonUDFType.ARROW)


def xxhash64(ids: pa.ChunkedArray) -> pa.Array:
    strings = ids.cast(pa.large_string()).combine_chunks()
    _, offsets, data = strings.buffers()
    hashes = np.empty(len(strings), np.int64)
    hash_strings(np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)[strings.offset :], hashes)
    return pa.array(hashes)
