"""An adjacency matrix in the Matrix Market format, read by SciPy."""

import io
import re

from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.text_files import open_text
from embedding_lib.ingest.whole_files import check_shape, from_matrix, write_graph
from embedding_lib.messages.errors import InputError
from embedding_lib.store.manifests import Counts


def _read(reading: Reading) -> Counts:
    from scipy.io import mminfo, mmread

    file = reading.only_file()
    with open_text(file, reading.settings.input.encoding) as text:
        content = text.read().strip().encode() + b"\n"
    # The Network Repository puts the size in a comment, and then the first entry is too short to be taken for one.
    content = re.sub(rb"\A(%%.* coordinate pattern .*\n)%[ \t]*(\d+ \d+ \d+ *\n\d+ \d+ *\n)", rb"\1\2", content)
    try:
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(content))
        check_shape(file, (rows, columns))
        if entries > 2 * len(content):  # SciPy would allocate for the stated number before finding out
            raise ValueError(f"it states {entries:,} entries and is too short to hold them")
        matrix = mmread(io.BytesIO(content))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file} is not a valid Matrix Market file: {error}") from None
    graph = from_matrix(file, matrix, first_id=1, weighted=field != "pattern")
    return write_graph(graph, reading.settings.input, reading.folder)


FORMAT = Format("mtx", with_suffix("mtx"), _read, settings=("encoding", "weight", "cost", "nodes"))
