"""The formats of input files. A new one is a module in this package, and a line here."""

from embedding_lib.ingest.formats import adjacency_list, cord19, edge_list, graphml, matlab, matrix_market
from embedding_lib.ingest.formats.format import Format

# The first that recognises an input reads it. An edge list may have any name, so it comes last.
FORMATS: tuple[Format, ...] = (
    cord19.FORMAT,
    adjacency_list.FORMAT,
    matrix_market.FORMAT,
    matlab.FORMAT,
    graphml.FORMAT,
    edge_list.FORMAT,
)
