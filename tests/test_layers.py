import ast
import re

from tests.support import ROOT

PACKAGE = ROOT / "embedding_lib"
FROM_SETTINGS = {"embedding_lib.models.registry", "embedding_lib.store.locations"}


def imports(file):
    """The modules that a file imports when it runs, at its top or in a function."""
    tree = ast.parse(file.read_text())
    for_types = [node for node in tree.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"]
    for statement in (node for node in tree.body if node not in for_types):
        for node in ast.walk(statement):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_imports_point_down_the_list_in_the_architecture_page():
    packages = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    upward = []
    for file in PACKAGE.glob("*/**/*.py"):
        own = file.relative_to(PACKAGE).parts[0]
        for module in imports(file):
            is_allowed = not module.startswith("embedding_lib.") or (own == "settings" and module in FROM_SETTINGS)
            if not is_allowed and packages.index(module.split(".")[1]) < packages.index(own):
                upward.append(f"{file.relative_to(PACKAGE)} imports {module}")
    assert not upward


def test_only_the_spark_backend_imports_spark():
    importers = {
        file.relative_to(PACKAGE).parent.as_posix()
        for file in PACKAGE.rglob("*.py")
        if any(module.split(".")[0] in ("pyspark", "py4j", "graphframes") for module in imports(file))
    }
    assert importers == {"backends/spark"}


def test_tests_do_not_import_benchmarks():
    assert not [file for file in ROOT.glob("tests/**/*.py") if any("benchmarks" in name for name in imports(file))]
