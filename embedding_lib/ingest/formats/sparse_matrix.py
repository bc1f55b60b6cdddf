"""An adjacency matrix that SciPy's `save_npz` wrote."""

import io

from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.text_files import undamaged
from embedding_lib.ingest.whole_files import check_shape, from_matrix, write_graph
from embedding_lib.messages.errors import InputError
from embedding_lib.store.manifests import Counts


def _read(reading: Reading) -> Counts:
    from scipy.sparse import load_npz

    file = reading.only_file()
    try:
        with undamaged(file):
            matrix = load_npz(io.BytesIO(file.read_bytes()))
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not a sparse matrix as scipy.sparse.save_npz writes it.") from None
    check_shape(file, matrix.shape)
    return write_graph(from_matrix(file, matrix, first_id=0, weighted=True), reading.settings.input, reading.folder)


FORMAT = Format("npz", with_suffix("npz"), _read, settings=("weight", "cost", "nodes"))
