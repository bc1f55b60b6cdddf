import pytest

import embedding_lib as walkvec
from tests.pipeline.nights import EDGES, SETTINGS
from tests.support import write_edges


@pytest.fixture
def night(tmp_path):
    """Tonight's run into tmp_path/out, which continues itself. Without edges, the input is left as it is."""

    def run(edges=None, changes=None, name="edges.tsv", **more):
        if edges is not None:
            write_edges(tmp_path / name, edges)
        settings = SETTINGS | {"train.previous": tmp_path / "out"} | (changes or {})
        return walkvec.run(tmp_path / name, tmp_path / "out", settings, **more)

    return run


@pytest.fixture
def out(night, tmp_path):
    """After the first night."""
    night(EDGES)
    return tmp_path / "out"
