"""An adjacency matrix in a MATLAB file, read by SciPy."""

import io
from typing import Any

from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.whole_files import check_shape, from_matrix, write_graph
from embedding_lib.messages.errors import InputError
from embedding_lib.store.manifests import Counts


def _read(reading: Reading) -> Counts:
    from scipy.io import loadmat, matlab

    file = reading.only_file()
    content = io.BytesIO(file.read_bytes())
    try:
        variables = {name: value for name, value in loadmat(content).items() if not name.startswith("__")}
    except (matlab.MatReadError, ValueError, OSError, IndexError, RuntimeError) as error:
        raise InputError(f"{file} is not a MATLAB file of version 7.2 or older: {error}") from None
    name = reading.settings.input.variable or _usual_variable(variables)
    if name not in variables:
        raise InputError(f'{file} has no variable "{name}". Set input.variable to one of: {", ".join(variables)}.')
    check_shape(file, variables[name].shape)
    graph = from_matrix(file, variables[name], first_id=0, weighted=True)
    return write_graph(graph, reading.settings.input, reading.folder)


def _usual_variable(variables: dict[str, Any]) -> str:
    square = [name for name, value in variables.items() if value.ndim == 2 and value.shape[0] == value.shape[1] > 1]
    if "network" not in variables and len(square) == 1:
        return square[0]
    return "network"


FORMAT = Format("mat", with_suffix("mat"), _read, settings=("variable", "weight", "cost", "nodes"))
