"""Dense node numbers in DuckDB, which lacks the hash that orders them."""

import duckdb
import pyarrow as pa
from duckdb.func import PythonUDFType

from embedding_lib.kernels.hashing import hash_ids

# Past the limit a number is null, and the caller refuses the graph by its count of rows.
NUMBERED = """
    SELECT TRY_CAST(row_number() OVER () - 1 AS INT) AS node, *
    FROM (SELECT * FROM {nodes} ORDER BY xxhash64(id), id)
"""


def add_xxhash64(connection: duckdb.DuckDBPyConnection) -> None:
    """Give the connection Spark's function of that name, for strings."""
    connection.create_function("xxhash64", xxhash64, ["VARCHAR"], "BIGINT", type=PythonUDFType.ARROW)


def xxhash64(ids: pa.ChunkedArray) -> pa.Array:
    return pa.array(hash_ids(ids))
