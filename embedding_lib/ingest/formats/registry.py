"""The formats of input files. A new one is a module in this package, and a line here."""

from embedding_lib.ingest.formats import (
    adjacency_list,
    cord19,
    edge_list,
    matlab,
    matrix_market,
    networkx_files,
    sparse_matrix,
)
from embedding_lib.ingest.formats.format import Format

# The first that recognises an input reads it. An edge list may have any name, so it comes last.
FORMATS: tuple[Format, ...] = (
    cord19.FORMAT,
    adjacency_list.ADJACENCY_LIST,
    adjacency_list.SIF,
    adjacency_list.MATRIX,
    matrix_market.FORMAT,
    matlab.FORMAT,
    sparse_matrix.FORMAT,
    *networkx_files.FORMATS,
    edge_list.FORMAT,
)
