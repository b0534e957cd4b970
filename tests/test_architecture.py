import ast
import re
from pathlib import Path

import pytest

from isa.targets import builtin_names

ROOT = Path(__file__).parents[1]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(("package", "above"), [("isa", {"sim", "ppca"}), ("sim", {"ppca"})])
def test_imports_run_one_way(package, above):
    assert not [path for path in (ROOT / package).rglob("*.py") if above & set(imported_packages(path))]


def test_the_core_names_no_target():
    names = re.compile("|".join(builtin_names()), re.IGNORECASE)
    sources = [*(ROOT / "ppca").rglob("*.py"), *(ROOT / "sim").rglob("*.py")]
    assert not [path for path in sources if names.search(path.read_text())]
