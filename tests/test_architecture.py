"""The layers of docs/architecture.md. Imports inside functions and under TYPE_CHECKING count too."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from isa.targets import builtin_names

ROOT = Path(__file__).parents[1]
ISA = """records diagnostics values semantics vectors idioms forms bypassing packets machine description targets
    assembly select"""
PPCA = "version ir analysis colouring regalloc schedule passes frontend check driver tools report api cli"
LAYERS = [*(f"isa.{name}" for name in ISA.split()), "sim", *(f"ppca.{name}" for name in PPCA.split())]
ENTRIES = {"isa", "ppca", "ppca.__main__"}


@cache
def imports():
    """Each module of the source, with those that it imports."""
    paths = (path for package in ("isa", "sim", "ppca") for path in (ROOT / package).rglob("*.py"))
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}

    def named(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in modules else node.module for name in inner)

    return {module: modules.keys() & set(named(path)) for module, path in modules.items() if module not in ENTRIES}


def layer(module):
    (found,) = (name for name in LAYERS if f"{module}.".startswith(f"{name}."))
    return found


def test_a_layer_imports_only_earlier_ones():
    edges = ((module, other) for module, others in imports().items() for other in others)
    assert not [edge for edge in edges if LAYERS.index(layer(edge[0])) < LAYERS.index(layer(edge[1]))]


def test_no_modules_import_each_other():
    assert set(TopologicalSorter(imports()).static_order()) == imports().keys()


@pytest.mark.parametrize(("package", "shunned"), [("ppca.check", ("ppca", "isa.select")), ("ppca.colouring", ("",))])
def test_a_package_stands_apart(package, shunned):
    used = {other for module, others in imports().items() if layer(module) == package for other in others}
    outside = {other for other in used if layer(other) not in (package, "isa.diagnostics")}
    assert used
    assert not [other for other in outside if other.startswith(shunned)]


def test_only_the_driver_and_above_use_the_checker():
    users = {layer(module) for module, others in imports().items() if "ppca.check" in map(layer, others)}
    assert min(users - {"ppca.check"}, key=LAYERS.index) == "ppca.driver"


def test_only_the_simulator_knows_its_micro_operations():
    inner = re.compile(r"sim\.microcode import .*\b(Code|MICRO_OP)\b|executable\.program\b|sim\.engine")
    assert not [path for path in (ROOT / "ppca").rglob("*.py") if inner.search(path.read_text())]


def test_the_core_names_no_target():
    names = re.compile("|".join(builtin_names()), re.IGNORECASE)
    sources = [*(ROOT / "ppca").rglob("*.py"), *(ROOT / "sim").rglob("*.py"), *(ROOT / "isa/select").rglob("*.py")]
    assert not [path for path in sources if names.search(path.read_text())]
