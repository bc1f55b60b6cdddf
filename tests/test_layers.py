import ast
import re

from tests.support import ROOT


def test_imports_point_down_the_list_in_the_architecture_page():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    level = {name: number for number, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    upward = []
    for file in (ROOT / "embedding_lib").rglob("*.py"):
        own = file.relative_to(ROOT / "embedding_lib").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())) if not own.startswith("__") else ():
            package, other, *_ = f"{node.module}.".split(".") if isinstance(node, ast.ImportFrom) else ("", "")
            if package == "embedding_lib" and other not in ("", own) and level[other] <= level[own]:
                upward.append(f"{own} imports {other}")
    assert not upward
