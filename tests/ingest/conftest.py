import pytest


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.txt"):
        (tmp_path / name).write_text(content)
        return str(tmp_path / name)

    return write
