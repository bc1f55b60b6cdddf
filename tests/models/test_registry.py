import shutil
import sys

from tests.support import ROOT, command, record, rows, write_edges

MODULE = """
from embedding_lib.models.entry import Model
from embedding_lib.settings.sections import Section


class DegreeSettings(Section):
    scale: float = 1


def _fit(training):
    from embedding_lib.graph.stored import count_degrees
    from embedding_lib.models.folding import fitted_nodes

    degrees = count_degrees(training.graph)
    vectors = degrees[:, None].astype("float32") * training.settings.section(DegreeSettings).scale
    return fitted_nodes(training.graph, vectors, degrees > 0)


MODEL = Model(_fit, lambda _: ["degree"], lambda *_: 0, revision=1, sections={"degree": DegreeSettings})
"""
LINE = 'from embedding_lib.models.degree import MODEL; MODELS["degree"] = MODEL\n'


def test_a_new_model_is_one_module_and_one_line(tmp_path):
    package = shutil.copytree(ROOT / "embedding_lib", tmp_path / "embedding_lib")
    (package / "models/degree.py").write_text(MODULE)
    with (package / "models/registry.py").open("a") as registry:
        registry.write(LINE)
    (tmp_path / "main.py").write_text("from embedding_lib.cli.app import main\nmain()")
    edges, out = write_edges(tmp_path / "e.tsv", [("a", "b"), ("a", "c")]), tmp_path / "out"

    def run(setting):
        arguments = ["run", edges, out, "--set", "train.model=degree", "--set", setting]
        return command(*arguments, program=[sys.executable, tmp_path / "main.py"])

    for scale in (2, 3):
        result = run(f"degree.scale={scale}")
        assert result.returncode == 0, result.stderr
        vectors = {row["id"]: row["vector"] for row in rows(out / "embeddings.parquet")}
        assert vectors == {"a": [2 * scale], "b": [scale], "c": [scale]}
    assert {name: stage["reused"] for name, stage in record(out)["stages"].items()} == {
        "ingest": True,
        "graph": True,
        "train": False,
    }
    assert "walk.length does not apply" in run("walk.length=3").stderr
