"""Run the manual. A fenced block with a name becomes that file, and each `$ ` line must succeed.

The benchmarks that it names are run by `test_benchmarks.py`, and `make test` and `make lint` by `.ci/run`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.toolchain import require_toolchain

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
# With an argument, and no capitals that stand for one.
INLINE = re.compile(r"`(ppca \w+ [^`A-Z]+)`")


def succeed(command, folder, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if "\n$ " in page.read_text()], ids=lambda page: page.name)
@pytest.mark.sweep(longest="designing|hvx|using")
def test_the_commands_of_a_page(page, tmp_path):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    for language, name, text in FENCE.findall(page.read_text()):
        if name:
            (tmp_path / name).write_text(text)
        for command in re.findall(r"^\$ (.*)", text, re.MULTILINE) if language == "console" else ():
            if re.search(r"clang|llvm|qemu|lld|\.c\b", command):
                require_toolchain()
            succeed(command, tmp_path)


@pytest.mark.parametrize("command", sorted({each for page in PAGES for each in INLINE.findall(page.read_text())}))
def test_a_command_in_the_text(command, tmp_path):
    assert succeed(command, tmp_path)


def test_a_pass_takes_one_file_and_one_line(tmp_path):
    for package in ("isa", "ppca"):
        shutil.copytree(ROOT / package, tmp_path / package)
    fences = {name: text for _, name, text in FENCE.findall((ROOT / "docs/architecture.md").read_text())}
    (tmp_path / "ppca/passes/strength.py").write_text(fences["ppca/passes/strength.py"])
    table = tmp_path / "ppca/driver/tables.py"
    table.write_text(table.read_text().replace("TABLE = (\n", "TABLE = (\n" + fences["table"]))
    (tmp_path / "k.p").write_text(" .globl f\nf: r0 = mpyi(r0,#8)\n jumpr r31\n")
    output = succeed("python -m ppca k.p --target hexagon", tmp_path, PYTHONPATH=str(ROOT))
    assert "r0 = asl(r0,#3)" in output and "proof: passed" in output


def test_make_demo(tmp_path):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    printed = succeed(f"make -f '{ROOT}/Makefile' demo VENV='{sys.prefix}' -o '{sys.prefix}/installed'", tmp_path)
    assert printed.count(str(sum(n * (9 - n) for n in range(1, 9)))) >= 2


def test_pip_install(tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info"))
    succeed(f"pip install . --no-deps --no-build-isolation --no-index --target '{site}'", checkout)
    assert succeed("python -c 'import ppca; print(ppca.__file__)'", tmp_path, PYTHONPATH=str(site)).startswith(
        str(site)
    )
    command = "site/bin/ppca checkout/samples/c80/dot.p --no-check --report dot.html"
    assert "1 cycle per iteration" in succeed(command, tmp_path, PYTHONPATH=str(site))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
